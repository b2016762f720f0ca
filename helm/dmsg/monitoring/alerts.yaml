# Prometheus rules for a scrape job named dmsg. The chart rewrites that selector for its release.
# docs/operations.md says what to do about each alert.
groups:
  - name: dmsg
    rules:
      - alert: DmsgDown
        expr: absent(up{job="dmsg"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica is answering.

      - alert: DmsgErrors
        expr: >-
          sum(rate(dmsg_requests_total{job="dmsg", route="/slate", status=~"5.."}[5m]))
          / sum(rate(dmsg_requests_total{job="dmsg", route="/slate"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of slate requests fail or pass their deadline."

      - alert: DmsgOverloaded
        expr: >-
          sum(rate(dmsg_refusals_total{job="dmsg", reason="overloaded"}[5m]))
          / sum(rate(dmsg_requests_total{job="dmsg", route="/slate"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of slate requests are refused because the queue is full."

      - alert: DmsgSlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(dmsg_request_duration_seconds_bucket{job="dmsg"}[5m])))
          > 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "P99 latency is {{ $value | humanizeDuration }}."

      # Longer than the start-up that values-l4.yaml allows, since a pod is scraped while it starts.
      - alert: DmsgReplicaDown
        expr: up{job="dmsg"} == 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not answering."

      - alert: DmsgRestarting
        expr: changes(process_start_time_seconds{job="dmsg"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."

      - alert: DmsgSamplerStuck
        expr: dmsg_samplers_healthy{job="dmsg"} < dmsg_samplers{job="dmsg"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a dead or stuck sampler, and has not been restarted."

      - alert: DmsgStoreDown
        expr: dmsg_store_up{job="dmsg"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the store, and serves the catalog that it has."

      - alert: DmsgCatalogRefused
        expr: dmsg_catalog_stale{job="dmsg"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused the store's catalog version or model, and serves an older one."

      - alert: DmsgRecordsFailing
        expr: dmsg_records_failing{job="dmsg"} == 1 or increase(dmsg_records_dropped_total{job="dmsg"}[5m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its event log, or cannot keep up."

      # Under a stream of edits, scrapes always catch replicas on different versions. So ask for one that
      # has stopped swapping.
      - alert: DmsgCatalogsDiffer
        expr: >-
          count(count by (version) (dmsg_catalog_info{job="dmsg"})) > 1
          and min(increase(dmsg_catalog_swaps_total{job="dmsg", result="ok"}[5m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Replicas serve {{ $value }} different catalog versions."

      - alert: DmsgModelsDiffer
        expr: count(count by (version, provider) (dmsg_model_info{job="dmsg"})) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Replicas run different models, or on different devices.
