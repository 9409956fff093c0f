# For promtool. Each case has the alert's cause, and something like it that must not fire.
rule_files: [rules.json]
tests:
  - name: a stalled stage, but not a busy one, an idle one, a paused ingest or another namespace's
    interval: 1m
    input_series:
      - {series: 'crawlmill_lag{namespace="mill", stage="dedup"}', values: 9x60}
      - {series: 'crawlmill_records_total{namespace="mill", stage="dedup"}', values: 0+10x20 200x40}
      - {series: 'crawlmill_lag{namespace="mill", stage="mixer"}', values: 9x60}
      - {series: 'crawlmill_records_total{namespace="mill", stage="mixer"}', values: 0+10x60}
      - {series: 'crawlmill_lag{namespace="mill", stage="quality"}', values: 0x60}
      - {series: 'crawlmill_lag{namespace="mill", stage="ingest"}', values: 9x60}
      - {series: 'crawlmill_ingest_paused{namespace="mill"}', values: 1x60}
      - {series: 'crawlmill_lag{namespace="mill", stage="annotator"}', values: 9x60}
      - {series: 'crawlmill_annotator_answers_total{namespace="mill"}', values: 0+1x60}
      - {series: 'crawlmill_lag{namespace="other", stage="domains"}', values: 9x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: CrawlmillStageStalled}
      - {eval_time: 45m, alertname: CrawlmillUnseen}
      - eval_time: 45m
        alertname: CrawlmillStageStalled
        exp_alerts:
          - exp_labels: {namespace: mill, stage: dedup, severity: critical}
            exp_annotations: {summary: "dedup has work waiting, and does none.", runbook: "docs/runbooks.md#crawlmillstagestalled"}
  - name: a stale pool, but not an idle one
    interval: 1m
    input_series:
      - {series: 'crawlmill_pool_commit_timestamp_seconds{namespace="mill"}', values: 60x90}
      - {series: 'crawlmill_lag{namespace="mill", stage="ingest"}', values: 0x60 3x30}
    alert_rule_test:
      - {eval_time: 65m, alertname: CrawlmillPoolStale}
      - eval_time: 80m
        alertname: CrawlmillPoolStale
        exp_alerts:
          - exp_labels: {namespace: mill, severity: critical}
            exp_annotations: {summary: "Work is waiting, and nothing reaches the pool.", runbook: "docs/runbooks.md#crawlmillpoolstale"}
  - name: dead letters, a filter that forgets, and silence
    interval: 1m
    input_series:
      - {series: 'crawlmill_dead_letters{namespace="mill", stage="ingest"}', values: 0x10 2x30}
      - {series: 'crawlmill_filter_forgotten_ngrams{namespace="mill", shard="0"}', values: 0x20 500x20}
      - {series: 'crawlmill_filter_forgotten_ngrams{namespace="mill", shard="1"}', values: 500x40}
    alert_rule_test:
      - {eval_time: 12m, alertname: CrawlmillDeadLetters}
      - {eval_time: 12m, alertname: CrawlmillFilterRetiring}
      - eval_time: 30m
        alertname: CrawlmillDeadLetters
        exp_alerts:
          - exp_labels: {namespace: mill, stage: ingest, severity: warning}
            exp_annotations: {summary: ingest has set messages aside., runbook: "docs/runbooks.md#crawlmilldeadletters"}
      - eval_time: 30m
        alertname: CrawlmillFilterRetiring
        exp_alerts:
          - exp_labels: {namespace: mill, shard: "0", severity: warning}
            exp_annotations:
              summary: The dedup filter of shard 0 is full, and has forgotten its oldest text.
              runbook: docs/runbooks.md#crawlmillfilterretiring
      - eval_time: 30m
        alertname: CrawlmillUnseen
        exp_alerts:
          - exp_labels: {namespace: mill, severity: critical}
            exp_annotations: {summary: "No service reports, or none can reach Kafka.", runbook: "docs/runbooks.md#crawlmillunseen"}
  - name: a jump in the drop rate, but not a high steady one
    interval: 1m
    input_series:
      - {series: 'crawlmill_records_total{namespace="mill", stage="mixer"}', values: 0+1000x160}
      - {series: 'crawlmill_documents_total{namespace="mill", stage="mixer"}', values: 0+100x120 12020+20x40}
    alert_rule_test:
      - {eval_time: 120m, alertname: CrawlmillDropRateJump}
      - eval_time: 148m
        alertname: CrawlmillDropRateJump
        exp_alerts:
          - exp_labels: {namespace: mill, severity: warning}
            exp_annotations: {summary: Far fewer records are kept than before., runbook: "docs/runbooks.md#crawlmilldropratejump"}
