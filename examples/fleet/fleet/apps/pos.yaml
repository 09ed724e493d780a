# A point-of-sale app. Each site has its own store number and token. Production waits for an approval.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: pos}
spec:
  targetNamespace: pos
  createNamespace: true
  restartOnChange: true
  manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: pos}
      data: {STORE: $(cluster.variables.store), LOG_LEVEL: info}
    - apiVersion: v1
      kind: Secret
      metadata: {name: pos}
      stringData: {TOKEN: $(cluster.variables.token)}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: pos}
      spec:
        replicas: 2
        selector: {matchLabels: {app: pos}}
        template:
          metadata: {labels: {app: pos}}
          spec:
            containers:
              - name: pos
                image: registry.example.com/pos:1.1.0
                envFrom: [{configMapRef: {name: pos}}, {secretRef: {name: pos}}]
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: pos}
spec:
  clusterSelector: {matchExpressions: [{key: env, operator: Exists}]}
  policies: [pos]
  strategy:
    batchTimeout: 5m
    settle: 2s
    stages:
      - name: staging
        clusterSelector: {matchLabels: {env: staging}}
        # Short, for the tutorial. A real fleet soaks for minutes or hours.
        soak: 1s
      - name: production
        clusterSelector: {matchLabels: {env: production}}
        maxConcurrency: 2
        approval: Required
