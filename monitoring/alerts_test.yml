# promtool test rules alerts_test.yml
#
# In each case the instance "bad" fires, and no sooner than it should. The others come close.
rule_files: [alerts.yml]

tests:
  - name: LatticeDown
    interval: 1m
    input_series:
      - {series: 'up{job="lattice",instance="bad"}', values: 0x40}
      - {series: 'up{job="lattice",instance="one-missed"}', values: 1 0 1x38}
      - {series: 'up{job="other",instance="other"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeDown",alertstate="firing"})', eval_time: 0m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeDown",alertstate="firing"})'
        eval_time: 1m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeServerFull
    interval: 1m
    input_series:
      - {series: 'lattice_server_rejected_total{instance="bad",tenant="acme"}', values: 0+5x40}
      - {series: 'lattice_server_rejected_total{instance="one-burst"}', values: 0 900x39}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeServerFull",alertstate="firing"})', eval_time: 10m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeServerFull",alertstate="firing"})'
        eval_time: 11m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeSignalOff
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_enabled{instance="bad"}', values: 0x40}
      - {series: 'lattice_wal_saturation_enabled{instance="on"}', values: 1x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeSignalOff",alertstate="firing"})', eval_time: 4m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeSignalOff",alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeDiskFull
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="disk_space"}', values: 2x40}
      - {series: 'lattice_wal_saturation_cause{instance="only-low",cause="disk_space"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="flush_latency"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeDiskFull",alertstate="firing"})', eval_time: 1m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeDiskFull",alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeDiskLow
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="disk_space"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="full",cause="disk_space"}', values: 2x40}
      - {series: 'lattice_wal_saturation_cause{instance="roomy",cause="disk_space"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeDiskLow",alertstate="firing"})', eval_time: 4m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeDiskLow",alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeDiskFilling
    interval: 1m
    input_series:
      - {series: 'lattice_disk_headroom_bytes{instance="bad"}', values: 2000-10x40}
      - {series: 'lattice_disk_headroom_bytes{instance="slowly"}', values: 2000-1x40}
      - {series: 'lattice_disk_headroom_bytes{instance="full-already"}', values: 0-10x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeDiskFilling",alertstate="firing"})', eval_time: 30m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeDiskFilling",alertstate="firing"})'
        eval_time: 31m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeLogFailing
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="provider_failures"}', values: 2x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="provider_failures"}', values: 2 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeLogFailing",alertstate="firing"})', eval_time: 1m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeLogFailing",alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeLogStuck
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="dispatch_timeouts"}', values: 2x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="dispatch_timeouts"}', values: 2 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeLogStuck",alertstate="firing"})', eval_time: 1m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeLogStuck",alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeLogSlow
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="flush_latency"}', values: 2x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="flush_latency"}', values: 2 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeLogSlow",alertstate="firing"})', eval_time: 1m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeLogSlow",alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeQueueLong
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="admission_depth",tree="a"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="admission_depth",tree="a"}', values: 1 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeQueueLong",alertstate="firing"})', eval_time: 14m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeQueueLong",alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeConsumerLagging
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="materialiser_drain_lag",tree="a"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="materialiser_drain_lag",tree="a"}', values: 1 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeConsumerLagging",alertstate="firing"})', eval_time: 9m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeConsumerLagging",alertstate="firing"})'
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeTablesSlow
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="materialiser_pin_latency"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="materialiser_pin_latency"}', values: 1 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeTablesSlow",alertstate="firing"})', eval_time: 9m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeTablesSlow",alertstate="firing"})'
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeBacklog
    interval: 1m
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="bad",cause="backlog",tree="a"}', values: 1x40}
      - {series: 'lattice_wal_saturation_cause{instance="brief",cause="backlog",tree="a"}', values: 1 0x39}
      - {series: 'lattice_wal_saturation_cause{instance="other-cause",cause="disk_space"}', values: 2x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeBacklog",alertstate="firing"})', eval_time: 14m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeBacklog",alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeLimitNear
    interval: 1m
    input_series:
      - {series: 'lattice_admission_usage{instance="bad",tree="a",dimension="keys"}', values: 90x40}
      - {series: 'lattice_admission_limit{instance="bad",tree="a",dimension="keys",mode="enforced"}', values: 100x40}
      - {series: 'lattice_admission_usage{instance="below",tree="a",dimension="keys"}', values: 89x40}
      - {series: 'lattice_admission_limit{instance="below",tree="a",dimension="keys",mode="enforced"}', values: 100x40}
      - {series: 'lattice_admission_usage{instance="advisory",tree="a",dimension="keys"}', values: 100x40}
      - {series: 'lattice_admission_limit{instance="advisory",tree="a",dimension="keys",mode="advisory"}', values: 100x40}
      - {series: 'lattice_admission_usage{instance="rate",tree="a",dimension="ops-per-second"}', values: 100x40}
      - {series: 'lattice_admission_limit{instance="rate",tree="a",dimension="ops-per-second",mode="enforced"}', values: 100x40}
      - {series: 'lattice_admission_usage{instance="closed",tree="a",dimension="keys"}', values: 5x40}
      - {series: 'lattice_admission_limit{instance="closed",tree="a",dimension="keys",mode="enforced"}', values: 0x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeLimitNear",alertstate="firing"})', eval_time: 14m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeLimitNear",alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeLimitReached
    interval: 1m
    input_series:
      - {series: 'lattice_admission_rejected_total{instance="bad",tenant="acme",tree="t/acme/a",dimension="bytes"}', values: 1+1x40}
      - {series: 'lattice_admission_rejected_total{instance="long-ago",tenant="acme",tree="t/acme/a",dimension="bytes"}', values: 7x40}
      - {series: 'lattice_admission_rejected_total{instance="rate",tenant="acme",tree="t/acme/a",dimension="memory"}', values: 1+1x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeLimitReached",alertstate="firing"})', eval_time: 2m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeLimitReached",alertstate="firing"})'
        eval_time: 3m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeRateLimited
    interval: 1m
    input_series:
      - {series: 'lattice_admission_rejected_total{instance="bad",tenant="acme",tree="t/acme/a",dimension="ops-per-second"}', values: 1+1x40}
      - {series: 'lattice_admission_rejected_total{instance="one-burst",tenant="acme",tree="t/acme/a",dimension="ops-per-second"}', values: 1 900x39}
      - {series: 'lattice_admission_rejected_total{instance="cap",tenant="acme",tree="t/acme/a",dimension="keys"}', values: 1+1x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeRateLimited",alertstate="firing"})', eval_time: 15m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeRateLimited",alertstate="firing"})'
        eval_time: 16m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeTenantPaused
    interval: 1m
    input_series:
      - {series: 'lattice_admission_paused{instance="bad",tenant="acme"}', values: 1x40}
      - {series: 'lattice_admission_paused{instance="resumed",tenant="acme"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeTenantPaused",alertstate="firing"})', eval_time: 29m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeTenantPaused",alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeCursorAbandoned
    interval: 1m
    input_series:
      - {series: 'lattice_feed_cursors{instance="bad",tree="a",status="abandoned"}', values: 1x40}
      - {series: 'lattice_feed_cursors{instance="reading",tree="a",status="behind"}', values: 1x40}
      - {series: 'lattice_feed_cursors{instance="came-back",tree="a",status="abandoned"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeCursorAbandoned",alertstate="firing"})', eval_time: 14m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeCursorAbandoned",alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: LatticeCursorGap
    interval: 1m
    input_series:
      - {series: 'lattice_feed_cursors{instance="bad",tree="a",status="gap"}', values: 1x40}
      - {series: 'lattice_feed_cursors{instance="reading",tree="a",status="behind"}', values: 1x40}
    promql_expr_test:
      - {expr: 'count by (instance) (ALERTS{alertname="LatticeCursorGap",alertstate="firing"})', eval_time: 0m}
      - expr: 'count by (instance) (ALERTS{alertname="LatticeCursorGap",alertstate="firing"})'
        eval_time: 1m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: a job that is not scraped at all
    interval: 1m
    alert_rule_test:
      - alertname: LatticeDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: lattice, severity: critical}
            exp_annotations:
              summary: Prometheus cannot read the metrics of any Lattice server.
              runbook: docs/runbook.md#server_down

  - name: a cause that comes and goes, on a tree whose name has quotes
    interval: 15s
    input_series:
      - {series: 'lattice_wal_saturation_cause{instance="db",cause="flush_latency",tree="a \"b\""}', values: 2 0 0 2 0 0 2 0 0 2}
    alert_rule_test:
      - alertname: LatticeLogSlow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: db, cause: flush_latency, tree: a "b", severity: critical}
            exp_annotations:
              summary: Tree "a \"b\"" on db is saturated, because the log is slow to sync.
              runbook: docs/runbook.md#flush_latency
