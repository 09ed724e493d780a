# Changes to web.yaml for some clusters. See them first with: tranche plan -f examples/
apiVersion: tranche.dev/v1alpha1
kind: FleetOverride
metadata: {name: web-identity}
spec:
  policies: [web]
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  overrideRules:
    - overriders:
        mergePatch: |
          spec:
            template:
              spec:
                containers:
                  - name: web
                    env: [{name: CLUSTER, value: $(cluster.name)}]
---
apiVersion: tranche.dev/v1alpha1
kind: FleetOverride
metadata: {name: web-eu}
spec:
  policies: [web]
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  overrideRules:
    - targetCluster: {labelSelector: {matchLabels: {region: eu}}}
      overriders:
        plaintext: [{path: /spec/replicas, operator: replace, value: 3}]
