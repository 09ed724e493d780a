# Prometheus alerting rules for tranche. docs/alerts.md has a runbook for each.
groups:
  - name: tranche
    rules:
      # One alert for each failing cluster, or one for the rollout if its input is at fault.
      - alert: TrancheRolloutHalted
        expr: |
          label_replace(tranche_cluster_failing, "cause", "$1", "reason", "(.*)")
            * on (namespace, rollout) group_left (phase, reason) tranche_rollout_phase{phase="Halted"}
          or on (namespace, rollout) tranche_rollout_phase{phase="Halted"}
        labels: {severity: critical}
        annotations:
          summary: Rollout {{ $labels.namespace }}/{{ $labels.rollout }} has halted ({{ $labels.reason }}){{ with $labels.cluster }} on {{ . }}{{ end }}
          runbook: docs/alerts.md#trancherollouthalted
      - alert: TrancheRolloutTimedOut
        expr: tranche_rollout_phase{phase="TimedOut"}
        labels: {severity: critical}
        annotations:
          summary: Rollout {{ $labels.namespace }}/{{ $labels.rollout }} has run out of time
          runbook: docs/alerts.md#trancherollouttimedout
      - alert: TrancheRolloutRolledBack
        expr: max without (phase) (tranche_rollout_phase{phase=~"RollingBack|RolledBack"})
        labels: {severity: warning}
        annotations:
          summary: Rollout {{ $labels.namespace }}/{{ $labels.rollout }} was rolled back ({{ $labels.reason }})
          runbook: docs/alerts.md#trancherolloutrolledback
      - alert: TrancheRollbackIncomplete
        expr: tranche_rollout_rollback_incomplete == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some clusters of {{ $labels.namespace }}/{{ $labels.rollout }} still run what was rolled back
          runbook: docs/alerts.md#trancherollbackincomplete
      # Soaks, windows, approvals and pauses are waits that someone asked for.
      - alert: TrancheRolloutNotProgressing
        expr: |
          time() - tranche_rollout_last_progress_timestamp_seconds > 1800
          and on (namespace, rollout) (
            tranche_rollout_phase{reason=~"Progressing|Deleting|Preflight|Settling|Fetching|Rendering"}
            or tranche_rollout_phase{phase="RollingBack"}
            or (tranche_rollout_phase{reason="Soaking"} and on (namespace, rollout) tranche_rollout_clusters_readiness{readiness="Degraded"} > 0)
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rollout {{ $labels.namespace }}/{{ $labels.rollout }} has got no further for half an hour
          runbook: docs/alerts.md#trancherolloutnotprogressing
      # A freeze is meant to hold for days, and a budget only for a few turns.
      - alert: TrancheRolloutWaitingTooLong
        expr: |
          time() - tranche_rollout_held_since_timestamp_seconds{kind="FleetBudget"} > 2 * 3600
          or time() - tranche_rollout_held_since_timestamp_seconds{kind="FleetFreeze"} > 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: Rollout {{ $labels.namespace }}/{{ $labels.rollout }} has waited too long for {{ $labels.kind }} {{ $labels.name }}
          runbook: docs/alerts.md#trancherolloutwaitingtoolong
      - alert: TrancheNotifierFailing
        expr: tranche_notifier_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: FleetNotifier {{ $labels.namespace }}/{{ $labels.notifier }} cannot send its messages
          runbook: docs/alerts.md#tranchenotifierfailing
      - alert: TrancheFleetNotReady
        expr: tranche_rollout_phase{phase="Succeeded", reason="NotReady"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More clusters of {{ $labels.namespace }}/{{ $labels.rollout }} are unhealthy than it allows
          runbook: docs/alerts.md#tranchefleetnotready
      - alert: TrancheClusterUnreachable
        expr: time() - min without (rollout) (tranche_cluster_unreachable_since_timestamp_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has not answered for a quarter of an hour
          runbook: docs/alerts.md#trancheclusterunreachable
      - alert: TrancheOverrideFailing
        expr: count without (cluster, policy, reason) (tranche_cluster_failing{reason="OverrideFailed"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Override {{ $labels.namespace }}/{{ $labels.override }} fails on {{ $value }} of the clusters of {{ $labels.rollout }}
          runbook: docs/alerts.md#trancheoverridefailing
      # A repair is over long before a scrape, so the alert stays for five minutes, or for as long as the drift does.
      - alert: TrancheObjectModified
        expr: |
          time() - tranche_object_last_drift_timestamp_seconds < 300
          or max without (paused) (tranche_object_drifted{paused="false"})
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} was changed on {{ $labels.cluster }}{{ with $labels.manager }} by {{ . }}{{ end }}'
          runbook: docs/alerts.md#trancheobjectmodified
      - alert: TrancheRepairFailing
        expr: tranche_object_repair_failing
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} cannot be repaired on {{ $labels.cluster }} ({{ $labels.outcome }})'
          runbook: docs/alerts.md#trancherepairfailing
      - alert: TrancheRepairPausedLong
        expr: max without (manager, paused) (tranche_object_drifted{paused="true"})
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Repair of {{ $labels.kind }} {{ $labels.name }} on {{ $labels.cluster }} has been paused for four hours
          runbook: docs/alerts.md#trancherepairpausedlong
      - alert: TrancheOperatorDown
        expr: absent(tranche_build_info unless ignoring (version) tranche_leader == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No tranche operator is leading, or none is being scraped
          runbook: docs/alerts.md#trancheoperatordown
