# For `promtool test rules`. Each case names all the alerts that fire, so it also shows that the others do not.
rule_files: [../../docs/prometheus-alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a busy service, just within every threshold, whose callers make mistakes
    interval: 1m
    input_series:
      - &idle {series: 'whyword_queue_requests{job="w",instance="a"}', values: 0x300}
      - &answered {series: 'whyword_requests_total{job="w",instance="a",status="200"}', values: 0+90x300}
      - {series: 'up{job="w",instance="b"}', values: 1x60}
      - {series: 'whyword_queue_requests{job="w",instance="b"}', values: 9x60}
      - {series: 'whyword_queue_seconds{job="w",instance="b"}', values: 29x60}
      - {series: 'whyword_rows_total{job="w",instance="b",model="m"}', values: 0+500x60}
      - {series: 'whyword_requests_total{job="w",instance="a",status="400"}', values: 0+10x60}
      - {series: 'whyword_requests_total{job="w",instance="a",status="429"}', values: 0+5x60}
      - {series: 'whyword_requests_total{job="w",instance="a",status="504"}', values: 0+5x60}
      - {series: 'whyword_refusals_total{job="w",instance="a",code="invalid_input"}', values: 0+10x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="1.0"}', values: 0+96x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="2.5"}', values: 0+100x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="+Inf"}', values: 0+100x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="long",le="1.0"}', values: 0x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="long",le="2.5"}', values: 0+100x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="long",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - &none_in_an_hour
        expr: &fired 'group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1d]))'
        eval_time: 60m
        exp_samples: []

  - name: an idle service, beside another program that is down
    interval: 1m
    input_series:
      - *idle
      - {series: 'whyword_requests_total{job="w",instance="a",status="429"}', values: 7x60}
      - {series: 'whyword_rows_total{job="w",instance="a",model="m"}', values: 500x60}
      - {series: 'up{job="other",instance="z"}', values: 0x60}
    promql_expr_test: [*none_in_an_hour]

  - name: a first request, a short burst, one failure and a restart
    interval: 1m
    input_series:
      - *answered
      - {series: 'up{job="w",instance="a"}', values: 1x40 0x2 1x20}
      - {series: 'whyword_queue_requests{job="w",instance="a"}', values: 0 1 0x38 stale _x2 0x20}
      - {series: 'whyword_rows_total{job="w",instance="a",model="m"}', values: _ 500x39}
      - {series: 'whyword_queue_seconds{job="w",instance="a"}', values: 0x10 55x5 0x20}
      - {series: 'whyword_requests_total{job="w",instance="a",status="429"}', values: 0x10 300+300x2 900x20}
      - {series: 'whyword_refusals_total{job="w",instance="a",code="model_failed"}', values: 0x10 1x25}
    promql_expr_test: [*none_in_an_hour]

  - name: no service at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordAbsent"}', value: 1}]}

  - name: one replica of two goes down
    interval: 1m
    input_series:
      - *idle
      - {series: 'up{job="w",instance="b"}', values: 1x10 0x50}
      - {series: 'whyword_queue_requests{job="w",instance="b"}', values: 0x10 stale}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordInstanceDown"}', value: 1}]}

  - name: a model call never returns, while another replica works
    interval: 1m
    input_series:
      - {series: 'whyword_queue_requests{job="w",instance="a"}', values: 3x60}
      - {series: 'whyword_rows_total{job="w",instance="a",model="m"}', values: 0+500x5 2500x55}
      - {series: 'whyword_rows_total{job="w",instance="b",model="m"}', values: 0+500x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordStalled"}', value: 1}]}

  - name: batch items keep failing, in requests that succeed
    interval: 1m
    input_series:
      - *idle
      - *answered
      - {series: 'whyword_refusals_total{job="w",instance="a",code="model_failed"}', values: 0+1x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordFailing"}', value: 1}]}

  - name: six requests in a hundred are refused
    interval: 1m
    input_series:
      - *idle
      - *answered
      - {series: 'whyword_requests_total{job="w",instance="a",status="429"}', values: 0+6x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordOverloaded"}', value: 1}]}
    alert_rule_test:
      - alertname: WhywordOverloaded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: w has no room for 6.25% of its requests.
              description: Add replicas, or have callers send less at once.

  - name: six requests in a hundred are late
    interval: 1m
    input_series:
      - *idle
      - *answered
      - {series: 'whyword_requests_total{job="w",instance="a",status="504"}', values: 0+6x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordMissingDeadlines"}', value: 1}]}

  - name: the queue stays long
    interval: 1m
    input_series:
      - *idle
      - {series: 'whyword_queue_seconds{job="w",instance="a"}', values: 31x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordQueueLong"}', value: 1}]}

  - name: six quick requests in a hundred wait over a second
    interval: 1m
    input_series:
      - *idle
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="1.0"}', values: 0+94x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="2.5"}', values: 0+100x60}
      - {series: 'whyword_queue_wait_seconds_bucket{job="w",priority="urgent",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - {expr: *fired, eval_time: 30m, exp_samples: [{labels: '{alertname="WhywordQuickRequestsWait"}', value: 1}]}

  - name: agreement falls from 0.8 to 0.6
    interval: 1m
    input_series:
      - *idle
      - {series: 'whyword_roc_auc_count{job="w",model="m",method="ig"}', values: 0+10x300}
      - {series: 'whyword_roc_auc_sum{job="w",model="m",method="ig"}', values: 0+8x200 1606+6x99}
    promql_expr_test:
      - {expr: *fired, eval_time: 200m, exp_samples: []}
      - {expr: *fired, eval_time: 300m, exp_samples: [{labels: '{alertname="WhywordAgreementFell"}', value: 1}]}

  - name: agreement falls a little, or rises, or falls on few texts
    interval: 1m
    input_series:
      - *idle
      - {series: 'whyword_roc_auc_count{job="w",model="m",method="ig"}', values: 0+10x300}
      - {series: 'whyword_roc_auc_sum{job="w",model="m",method="ig"}', values: 0+8x200 1607.5+7.5x99}
      - {series: 'whyword_roc_auc_count{job="w",model="m",method="lrp"}', values: 0+10x300}
      - {series: 'whyword_roc_auc_sum{job="w",model="m",method="lrp"}', values: 0+6x200 1209+9x99}
      - {series: 'whyword_roc_auc_count{job="w",model="m",method="lime"}', values: 0+1x300}
      - {series: 'whyword_roc_auc_sum{job="w",model="m",method="lime"}', values: 0+0.8x200 160.2+0.2x99}
    promql_expr_test:
      - {expr: *fired, eval_time: 300m, exp_samples: []}
