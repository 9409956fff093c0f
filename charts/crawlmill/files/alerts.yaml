# $here selects the release's namespace.
groups:
  - name: crawlmill
    rules:
      - alert: CrawlmillStageStalled
        # Ingest pauses on purpose when a later stage lags, and that one alerts.
        expr: |
          max by (namespace, stage) (crawlmill_lag{$here}) > 0
          unless sum by (namespace, stage) (rate(crawlmill_records_total{$here}[10m])) > 0
          unless label_replace(sum by (namespace) (rate(crawlmill_annotator_answers_total{$here}[10m])), "stage", "annotator", "", "") > 0
          unless label_replace(max by (namespace) (crawlmill_ingest_paused{$here}), "stage", "ingest", "", "") > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stage }} has work waiting, and does none."
          runbook: docs/runbooks.md#crawlmillstagestalled
      - alert: CrawlmillPoolStale
        expr: |
          time() - max by (namespace) (crawlmill_pool_commit_timestamp_seconds{$here}) > 900
          and max by (namespace) (crawlmill_lag{$here, stage!="annotator"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Work is waiting, and nothing reaches the pool.
          runbook: docs/runbooks.md#crawlmillpoolstale
      - alert: CrawlmillDeadLetters
        expr: max by (namespace, stage) (crawlmill_dead_letters{$here}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} has set messages aside."
          runbook: docs/runbooks.md#crawlmilldeadletters
      - alert: CrawlmillFilterRetiring
        expr: |
          max by (namespace, shard) (crawlmill_filter_forgotten_ngrams{$here})
          > max by (namespace, shard) (min_over_time(crawlmill_filter_forgotten_ngrams{$here}[6h]))
        labels: {severity: warning}
        annotations:
          summary: "The dedup filter of shard {{ $labels.shard }} is full, and has forgotten its oldest text."
          runbook: docs/runbooks.md#crawlmillfilterretiring
      - alert: CrawlmillDropRateJump
        # The share that is kept has halved, against the six hours before, on enough records to tell.
        expr: |
          sum by (namespace) (rate(crawlmill_documents_total{$here, stage="mixer"}[15m]))
            / (sum by (namespace) (rate(crawlmill_records_total{$here, stage="mixer"}[15m])) > 1)
          < 0.5 * sum by (namespace) (rate(crawlmill_documents_total{$here, stage="mixer"}[6h] offset 30m))
            / sum by (namespace) (rate(crawlmill_records_total{$here, stage="mixer"}[6h] offset 30m))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Far fewer records are kept than before.
          runbook: docs/runbooks.md#crawlmilldropratejump
      - alert: CrawlmillUnseen
        # The others need this metric, so without it they would all be silent.
        expr: absent(crawlmill_lag{$here})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No service reports, or none can reach Kafka.
          runbook: docs/runbooks.md#crawlmillunseen
