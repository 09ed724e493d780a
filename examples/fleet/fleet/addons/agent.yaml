# An add-on from a Helm chart. It needs no approval: staging goes first, and then a quarter of the fleet at a time.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: agent}
spec:
  targetNamespace: agent
  createNamespace: true
  restartOnChange: true
  helm:
    # From a registry: {repository: "oci://registry.example.com/charts", name: agent, version: 1.0.0}
    chart: {configMapRef: {name: agent-chart}}
    values: {cluster: $(cluster.name)}
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: agent}
spec:
  clusterSelector: {matchExpressions: [{key: env, operator: Exists}]}
  policies: [agent]
  strategy:
    canarySelector: {matchLabels: {env: staging}}
    maxConcurrency: "25%"
    batchTimeout: 5m
    settle: 2s
