# An add-on from plain manifests.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: logs}
spec:
  targetNamespace: kube-system
  restartOnChange: true
  manifests:
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: logs}
      spec:
        selector: {matchLabels: {app: logs}}
        template:
          metadata: {labels: {app: logs}}
          spec:
            containers:
              - {name: logs, image: "registry.example.com/logs:3.2.0"}
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: logs}
spec:
  clusterSelector: {matchExpressions: [{key: env, operator: Exists}]}
  policies: [logs]
  strategy:
    canarySelector: {matchLabels: {env: staging}}
    maxConcurrency: "25%"
    batchTimeout: 5m
    settle: 2s
