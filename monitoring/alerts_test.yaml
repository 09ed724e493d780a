# Run with: promtool test rules monitoring/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="Halted",reason="CanaryFailed"}'
        values: 1x5 stale
      - series: 'tranche_cluster_failing{namespace="fleet",rollout="web",cluster="edge-1",reason="NotReady"}'
        values: 1x2 stale
    alert_rule_test:
      - alertname: TrancheRolloutHalted
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web, phase: Halted, reason: CanaryFailed, cluster: edge-1, cause: NotReady}
            exp_annotations:
              summary: Rollout fleet/web has halted (CanaryFailed) on edge-1
              runbook: docs/alerts.md#trancherollouthalted
      - alertname: TrancheRolloutHalted
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web, phase: Halted, reason: CanaryFailed}
            exp_annotations:
              summary: Rollout fleet/web has halted (CanaryFailed)
              runbook: docs/alerts.md#trancherollouthalted
      - {alertname: TrancheRolloutHalted, eval_time: 7m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="TimedOut",reason="TimedOut"}'
        values: 1x5 stale
    alert_rule_test:
      - alertname: TrancheRolloutTimedOut
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web, phase: TimedOut, reason: TimedOut}
            exp_annotations:
              summary: Rollout fleet/web has run out of time
              runbook: docs/alerts.md#trancherollouttimedout
      - {alertname: TrancheRolloutTimedOut, eval_time: 7m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="RollingBack",reason="Requested"}'
        values: 1x1 stale
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="RolledBack",reason="Requested"}'
        values: _x2 1x3 stale
    alert_rule_test:
      - alertname: TrancheRolloutRolledBack
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, reason: Requested}
            exp_annotations:
              summary: Rollout fleet/web was rolled back (Requested)
              runbook: docs/alerts.md#trancherolloutrolledback
      - {alertname: TrancheRolloutRolledBack, eval_time: 8m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_last_progress_timestamp_seconds{namespace="fleet",rollout="web"}'
        values: 0x90
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="Progressing",reason="Progressing"}'
        values: 1x50 stale
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="Progressing",reason="Soaking"}'
        values: _x51 1x39
    alert_rule_test:
      - {alertname: TrancheRolloutNotProgressing, eval_time: 35m, exp_alerts: []}
      - alertname: TrancheRolloutNotProgressing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web}
            exp_annotations:
              summary: Rollout fleet/web has got no further for half an hour
              runbook: docs/alerts.md#trancherolloutnotprogressing
      - {alertname: TrancheRolloutNotProgressing, eval_time: 80m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{namespace="fleet",rollout="web",phase="Succeeded",reason="NotReady"}'
        values: 1x9 stale
    alert_rule_test:
      - {alertname: TrancheFleetNotReady, eval_time: 4m, exp_alerts: []}
      - alertname: TrancheFleetNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web, phase: Succeeded, reason: NotReady}
            exp_annotations:
              summary: More clusters of fleet/web are unhealthy than it allows
              runbook: docs/alerts.md#tranchefleetnotready
      - {alertname: TrancheFleetNotReady, eval_time: 11m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_cluster_unreachable_since_timestamp_seconds{namespace="fleet",rollout="web",cluster="edge-1"}'
        values: 0x20 stale
      - series: 'tranche_cluster_unreachable_since_timestamp_seconds{namespace="fleet",rollout="base",cluster="edge-1"}'
        values: 0x20 stale
    alert_rule_test:
      - {alertname: TrancheClusterUnreachable, eval_time: 14m, exp_alerts: []}
      - alertname: TrancheClusterUnreachable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, cluster: edge-1}
            exp_annotations:
              summary: Cluster fleet/edge-1 has not answered for a quarter of an hour
              runbook: docs/alerts.md#trancheclusterunreachable
      - {alertname: TrancheClusterUnreachable, eval_time: 22m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_cluster_failing{namespace="fleet",rollout="web",cluster="edge-1",reason="OverrideFailed",override="mirror"}'
        values: 1x5 stale
      - series: 'tranche_cluster_failing{namespace="fleet",rollout="web",cluster="edge-2",reason="OverrideFailed",override="mirror"}'
        values: 1x5 stale
    alert_rule_test:
      - alertname: TrancheOverrideFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, override: mirror}
            exp_annotations:
              summary: Override fleet/mirror fails on 2 of the clusters of web
              runbook: docs/alerts.md#trancheoverridefailing
      - {alertname: TrancheOverrideFailing, eval_time: 7m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_object_last_drift_timestamp_seconds{namespace="fleet",rollout="web",cluster="edge-1",kind="Deployment",object_namespace="demo",name="web",manager="kubectl-edit"}'
        values: 0x20
      - series: 'tranche_object_drifted{namespace="fleet",rollout="web",cluster="edge-1",kind="Deployment",object_namespace="demo",name="web",manager="kubectl-edit",paused="false"}'
        values: _x10 1x3 stale
    alert_rule_test:
      - alertname: TrancheObjectModified
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, cluster: edge-1, kind: Deployment, object_namespace: demo, name: web, manager: kubectl-edit}
            exp_annotations:
              summary: Deployment web was changed on edge-1 by kubectl-edit
              runbook: docs/alerts.md#trancheobjectmodified
      - {alertname: TrancheObjectModified, eval_time: 6m, exp_alerts: []}
      - alertname: TrancheObjectModified
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, cluster: edge-1, kind: Deployment, object_namespace: demo, name: web, manager: kubectl-edit}
            exp_annotations:
              summary: Deployment web was changed on edge-1 by kubectl-edit
              runbook: docs/alerts.md#trancheobjectmodified
      - {alertname: TrancheObjectModified, eval_time: 16m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_object_repair_failing{namespace="fleet",rollout="web",cluster="edge-1",kind="Deployment",object_namespace="demo",name="web",outcome="Contested"}'
        values: 1x5 stale
    alert_rule_test:
      - {alertname: TrancheRepairFailing, eval_time: 0m, exp_alerts: []}
      - alertname: TrancheRepairFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web, cluster: edge-1, kind: Deployment, object_namespace: demo, name: web, outcome: Contested}
            exp_annotations:
              summary: Deployment web cannot be repaired on edge-1 (Contested)
              runbook: docs/alerts.md#trancherepairfailing
      - {alertname: TrancheRepairFailing, eval_time: 7m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_object_drifted{namespace="fleet",rollout="web",cluster="edge-1",kind="Deployment",object_namespace="demo",name="web",paused="true"}'
        values: 1x250 stale
    alert_rule_test:
      - {alertname: TrancheRepairPausedLong, eval_time: 230m, exp_alerts: []}
      - alertname: TrancheRepairPausedLong
        eval_time: 245m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, cluster: edge-1, kind: Deployment, object_namespace: demo, name: web}
            exp_annotations:
              summary: Repair of Deployment web on edge-1 has been paused for four hours
              runbook: docs/alerts.md#trancherepairpausedlong
      - {alertname: TrancheRepairPausedLong, eval_time: 255m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_build_info{version="1"}'
        values: 1x5 stale _x10 1x5
      - series: 'tranche_build_info{version="1", pod="standby"}'
        values: 1x20
      - series: 'tranche_leader{pod="standby"}'
        values: 0x20
    alert_rule_test:
      - {alertname: TrancheOperatorDown, eval_time: 8m, exp_alerts: []}
      - alertname: TrancheOperatorDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No tranche operator is leading, or none is being scraped
              runbook: docs/alerts.md#trancheoperatordown
      - {alertname: TrancheOperatorDown, eval_time: 19m, exp_alerts: []}
  - interval: 1m
    input_series:
      - series: 'tranche_rollout_rollback_incomplete{namespace="fleet",rollout="web"}'
        values: 0x1 1x3 0x2
    alert_rule_test:
      - {alertname: TrancheRollbackIncomplete, eval_time: 1m, exp_alerts: []}
      - alertname: TrancheRollbackIncomplete
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleet, rollout: web}
            exp_annotations:
              summary: Some clusters of fleet/web still run what was rolled back
              runbook: docs/alerts.md#trancherollbackincomplete
      - {alertname: TrancheRollbackIncomplete, eval_time: 7m, exp_alerts: []}
  - interval: 1h
    input_series:
      - series: 'tranche_rollout_held_since_timestamp_seconds{namespace="fleet",rollout="web",kind="FleetBudget",name="regions"}'
        values: 0x4 stale
      - series: 'tranche_rollout_held_since_timestamp_seconds{namespace="fleet",rollout="logs",kind="FleetFreeze",name="holiday"}'
        values: 0x170
    alert_rule_test:
      - {alertname: TrancheRolloutWaitingTooLong, eval_time: 2h, exp_alerts: []}
      - alertname: TrancheRolloutWaitingTooLong
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: web, kind: FleetBudget, name: regions}
            exp_annotations:
              summary: Rollout fleet/web has waited too long for FleetBudget regions
              runbook: docs/alerts.md#trancherolloutwaitingtoolong
      - alertname: TrancheRolloutWaitingTooLong
        eval_time: 169h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, rollout: logs, kind: FleetFreeze, name: holiday}
            exp_annotations:
              summary: Rollout fleet/logs has waited too long for FleetFreeze holiday
              runbook: docs/alerts.md#trancherolloutwaitingtoolong
  - interval: 1m
    input_series:
      - series: 'tranche_notifier_ready{namespace="fleet",notifier="slack"}'
        values: 0x11 1
    alert_rule_test:
      - {alertname: TrancheNotifierFailing, eval_time: 9m, exp_alerts: []}
      - alertname: TrancheNotifierFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: fleet, notifier: slack}
            exp_annotations:
              summary: FleetNotifier fleet/slack cannot send its messages
              runbook: docs/alerts.md#tranchenotifierfailing
      - {alertname: TrancheNotifierFailing, eval_time: 12m, exp_alerts: []}
