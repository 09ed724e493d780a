# The policy of web.yaml, taken through a canary and two stages, and rolled back if it fails.
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata:
  name: web
spec:
  clusterSelector: {}
  policies: [web]
  strategy:
    canarySelector: {matchLabels: {canary: "true"}}
    batchTimeout: 5m
    soak: 30s
    maxUnreachable: "10%"
    onFailure: Rollback
    stages:
      - name: europe
        clusterSelector: {matchLabels: {region: eu}}
        maxConcurrency: "50%"
      - name: everywhere
        clusterSelector: {}
        maxConcurrency: 2
        approval: Required
