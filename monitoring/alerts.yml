# Each runbook annotation is a path from the root of the repository.
groups:
  - name: lattice-server
    rules:
      - alert: LatticeDown
        expr: up{job="lattice"} == 0 or absent(up{job="lattice"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Prometheus cannot read the metrics of {{ or $labels.instance "any Lattice server" }}.'
          runbook: docs/runbook.md#server_down

      - alert: LatticeServerFull
        expr: sum without (tenant) (rate(lattice_server_rejected_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is refusing calls for want of room for them.'
          runbook: docs/runbook.md#server_full

      - alert: LatticeSignalOff
        expr: lattice_wal_saturation_enabled == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The signal is off on {{ $labels.instance }}, so no alert for a cause can fire.'
          runbook: docs/runbook.md#signal_off

  # A cause can come and go between scrapes, so each counts for a minute after it is seen.
  - name: lattice-causes
    rules:
      - alert: LatticeDiskFull
        expr: max_over_time(lattice_wal_saturation_cause{cause="disk_space"}[1m]) == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The disk of {{ $labels.instance }} is at its reserve. Only deletes pass.'
          runbook: docs/runbook.md#disk_space

      - alert: LatticeDiskLow
        expr: max_over_time(lattice_wal_saturation_cause{cause="disk_space"}[1m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The disk of {{ $labels.instance }} is near its reserve. Writes are slowed.'
          runbook: docs/runbook.md#disk_space

      - alert: LatticeDiskFilling
        expr: predict_linear(lattice_disk_headroom_bytes[1h], 4 * 3600) < 0 and lattice_disk_headroom_bytes > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The disk of {{ $labels.instance }} will reach its reserve within four hours.'
          runbook: docs/runbook.md#disk_space

      - alert: LatticeLogFailing
        expr: max_over_time(lattice_wal_saturation_cause{cause="provider_failures"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is saturated, because writes to the log fail.'
          runbook: docs/runbook.md#provider_failures

      - alert: LatticeLogStuck
        expr: max_over_time(lattice_wal_saturation_cause{cause="dispatch_timeouts"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is saturated, because the log does not answer.'
          runbook: docs/runbook.md#dispatch_timeouts

      - alert: LatticeLogSlow
        expr: max_over_time(lattice_wal_saturation_cause{cause="flush_latency"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is saturated, because the log is slow to sync.'
          runbook: docs/runbook.md#flush_latency

      - alert: LatticeQueueLong
        expr: max_over_time(lattice_wal_saturation_cause{cause="admission_depth"}[1m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is offered more writes than the disk takes.'
          runbook: docs/runbook.md#admission_depth

      - alert: LatticeConsumerLagging
        expr: max_over_time(lattice_wal_saturation_cause{cause="materialiser_drain_lag"}[1m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is throttled, because a cursor or the materialiser is behind.'
          runbook: docs/runbook.md#materialiser_drain_lag

      - alert: LatticeTablesSlow
        expr: max_over_time(lattice_wal_saturation_cause{cause="materialiser_pin_latency"}[1m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} is throttled, because writes of tables are slow or fail.'
          runbook: docs/runbook.md#materialiser_pin_latency

      - alert: LatticeBacklog
        expr: max_over_time(lattice_wal_saturation_cause{cause="backlog"}[1m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Every tree{{ end }} on {{ $labels.instance }} writes faster than tables are made and compacted.'
          runbook: docs/runbook.md#backlog

  - name: lattice-limits
    rules:
      - alert: LatticeLimitNear
        expr: >-
          lattice_admission_usage{dimension=~"keys|bytes|trees"}
          / ignoring (mode) (lattice_admission_limit{mode="enforced"} > 0) >= 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Tenant {{ printf "%q" $labels.tenant }}{{ end }} on {{ $labels.instance }} has used {{ $value | humanizePercentage }} of its limit on {{ $labels.dimension }}.'
          runbook: docs/runbook.md#limit_reached

      - alert: LatticeLimitReached
        expr: rate(lattice_admission_rejected_total{dimension=~"keys|bytes|trees"}[5m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.tree }}Tree {{ printf "%q" . }}{{ else }}Tenant {{ printf "%q" $labels.tenant }}{{ end }} on {{ $labels.instance }} has writes refused by a limit on {{ $labels.dimension }}.'
          runbook: docs/runbook.md#limit_reached

      - alert: LatticeRateLimited
        expr: sum without (tree) (rate(lattice_admission_rejected_total{dimension=~"ops-per-second|bytes-per-second|memory"}[5m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: 'Tenant {{ printf "%q" $labels.tenant }} on {{ $labels.instance }} has calls refused by its limit on {{ $labels.dimension }}.'
          runbook: docs/runbook.md#rate_limited

      - alert: LatticeTenantPaused
        expr: lattice_admission_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Tenant {{ printf "%q" $labels.tenant }} on {{ $labels.instance }} is still paused.'
          runbook: docs/runbook.md#tenant_paused

  - name: lattice-cursors
    rules:
      - alert: LatticeCursorAbandoned
        expr: lattice_feed_cursors{status="abandoned"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'A cursor of tree {{ printf "%q" $labels.tree }} on {{ $labels.instance }} holds the log, and nobody is reading it.'
          runbook: docs/runbook.md#cursor_gap

      - alert: LatticeCursorGap
        expr: lattice_feed_cursors{status="gap"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A cursor of tree {{ printf "%q" $labels.tree }} on {{ $labels.instance }} has missed changes that the log no longer has.'
          runbook: docs/runbook.md#cursor_gap
