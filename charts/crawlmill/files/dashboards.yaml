# templates/monitoring.yaml lays these out for Grafana. $here selects the release's namespace.
stream:
  - title: Records a second, by stage
    query: sum by (stage) (rate(crawlmill_records_total{$here}[$__rate_interval]))
    legend: "{{stage}}"
  - title: Lag, by stage
    about: Sources for ingest, and batches for the others.
    query: max by (stage) (crawlmill_lag{$here})
    legend: "{{stage}}"
  - title: Tokens a second into the pool
    query: sum(rate(crawlmill_tokens_total{$here}[$__rate_interval]))
  - title: Time for a batch, 95th percentile
    query: histogram_quantile(0.95, sum by (stage, le) (rate(crawlmill_batch_seconds_bucket{$here}[$__rate_interval])))
    legend: "{{stage}}"
    unit: s
  - title: The funnel
    about: The share of the records that is still kept after each stage.
    type: bargauge
    query: sum by (stage) (increase(crawlmill_documents_total{$here}[$__range])) / sum by (stage) (increase(crawlmill_records_total{$here}[$__range]))
    legend: "{{stage}}"
    unit: percentunit
  - title: Drops a second, by reason
    query: topk(12, sum by (reason) (rate(crawlmill_drops_total{$here}[$__rate_interval])))
    legend: "{{reason}}"
  - title: Dedup filter, size
    about: At the recipe's dedup.memory_mib it begins to forget.
    query: max by (shard) (crawlmill_filter_bytes{$here})
    legend: shard {{shard}}
    unit: bytes
  - title: Dedup filter, fill of the newest generation
    query: max by (shard) (crawlmill_filter_fill_ratio{$here})
    legend: shard {{shard}}
    unit: percentunit
  - title: Mean quality score
    about: It drifts when the crawl or the recipe changes.
    query: sum(rate(crawlmill_quality_sum{$here}[$__rate_interval])) / sum(rate(crawlmill_quality_count{$here}[$__rate_interval]))
  - title: Quality score, 90th percentile
    query: histogram_quantile(0.9, sum by (le) (rate(crawlmill_quality_bucket{$here}[$__rate_interval])))
  - title: Dead letters
    query: max by (stage) (crawlmill_dead_letters{$here})
    legend: "{{stage}}"
  - title: Since the pool's last commit
    query: time() - max(crawlmill_pool_commit_timestamp_seconds{$here} > 0)
    unit: s
mixing:
  - title: Supply against target
    about: The share of each standing order's next dataset that the pool can supply.
    query: max by (order) (crawlmill_order_fill_ratio{$here})
    legend: "{{order}}"
    unit: percentunit
  - title: Tokens a second, by topic
    query: sum by (topic) (rate(crawlmill_domain_tokens_total{$here}[$__rate_interval]))
    legend: "{{topic}}"
  - title: Annotator, documents a second
    query: sum by (task) (rate(crawlmill_annotator_answers_total{$here}[$__rate_interval]))
    legend: "{{task}}"
  - title: Annotator, tokens a second
    query: sum by (task, kind) (rate(crawlmill_annotator_tokens_total{$here}[$__rate_interval]))
    legend: "{{task}} {{kind}}"
  - title: Training, tokens a second
    query: max by (pod) (crawlmill_train_tokens_per_second{$here})
    legend: "{{pod}}"
  - title: Training, utilisation
    query: max by (pod) (crawlmill_train_utilisation_ratio{$here})
    legend: "{{pod}}"
    unit: percentunit
  - title: Training, loss
    query: max by (pod) (crawlmill_train_loss{$here})
    legend: "{{pod}}"
  - title: Progress of Jobs
    query: max by (pod, phase) (crawlmill_job_done{$here} / crawlmill_job_work{$here})
    legend: "{{pod}} {{phase}}"
    unit: percentunit
