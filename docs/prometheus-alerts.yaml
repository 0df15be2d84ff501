# See monitoring.md. The rules find the service by its metrics, so its job may have any name.
groups:
  - name: whyword
    rules:
      - alert: WhywordAbsent
        expr: absent(whyword_queue_requests)
        for: 10m # A first start may download its model.
        labels: {severity: critical}
        annotations:
          summary: Prometheus reaches no whyword service.
          description: Check that the service runs, and that its /metrics is scraped.

      - alert: WhywordInstanceDown
        expr: up == 0 and on (job, instance) last_over_time(whyword_queue_requests[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: It served whyword within the last day. If it cannot start, its log says why.

      - alert: WhywordStalled
        expr: |
          max_over_time(whyword_queue_requests[5m]) > 0
          unless on (job, instance) rate(whyword_rows_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} admits requests and runs no model."
          description: A model call has not returned, though the probes still pass. Restart the instance.

      - alert: WhywordFailing
        expr: |
          sum by (job, code) (rate(whyword_refusals_total{code=~"internal_error|model_failed|method_failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Requests or batch items of {{ $labels.job }} keep ending in {{ $labels.code }}.
          description: The fault is in the service, a model or a method. The caller's error has more.

      - alert: WhywordOverloaded
        expr: |
          sum by (job) (rate(whyword_requests_total{status="429"}[5m]))
          / sum by (job) (rate(whyword_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has no room for {{ $value | humanizePercentage }} of its requests."
          description: Add replicas, or have callers send less at once.

      - alert: WhywordMissingDeadlines
        expr: |
          sum by (job) (rate(whyword_requests_total{status="504"}[5m]))
          / sum by (job) (rate(whyword_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.job }} miss their deadlines."
          description: The machine is slower than the service estimates. See whether other work shares its cores.

      - alert: WhywordQueueLong
        expr: avg_over_time(whyword_queue_seconds[5m]) > 30 # Half of the default WHYWORD_TIMEOUT.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizeDuration }} of work in its queue."
          description: It will soon refuse requests. Add replicas, or spread gRPC calls over those that there are.

      - alert: WhywordQuickRequestsWait
        expr: |
          histogram_quantile(0.95,
            sum by (job, le) (rate(whyword_queue_wait_seconds_bucket{priority="urgent"}[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One quick request in twenty waits {{ $value | humanizeDuration }} or more at {{ $labels.job }}.
          description: Predictions go before long work, so they are too many or the model's calls are slow.

      - alert: WhywordAgreementFell
        expr: |
          sum by (job, model, method) (increase(whyword_roc_auc_sum[7d] offset 1h))
          / (sum by (job, model, method) (increase(whyword_roc_auc_count[7d] offset 1h)) >= 100)
          - sum by (job, model, method) (increase(whyword_roc_auc_sum[1h]))
          / (sum by (job, model, method) (increase(whyword_roc_auc_count[1h])) >= 100)
          > 0.1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.method }} on {{ $labels.model }} agrees less with people's rationales than it did."
          description: The last hour's mean ROC AUC is {{ $value | printf "%.2f" }} below that of the week before.
