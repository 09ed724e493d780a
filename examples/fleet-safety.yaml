# One change at a time on a cluster, and one disrupted cluster in each region, whichever rollouts are running.
apiVersion: tranche.dev/v1alpha1
kind: FleetBudget
metadata:
  name: regions
spec:
  clusterSelector: {}
  per: region
  maxDisrupted: 1
  maxRolloutsPerCluster: 1
---
# Nothing starts over the holiday, except a rollback.
apiVersion: tranche.dev/v1alpha1
kind: FleetFreeze
metadata:
  name: holiday
spec:
  reason: Peak trading
  clusterSelector: {}
  from: "2037-11-25T00:00:00Z"
  until: "2037-11-30T06:00:00Z"
---
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata:
  name: prices
spec:
  targetNamespace: prices
  createNamespace: true
  manifests:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: prices}, data: {currency: EUR}}
---
# The canaries take every commit.
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata:
  name: prices-staging
spec:
  clusterSelector: {matchLabels: {canary: "true"}}
  policies: [prices]
---
# The others take the newest commit that the canaries have passed, and finish with it before they take the next.
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata:
  name: prices
spec:
  clusterSelector: {matchExpressions: [{key: canary, operator: DoesNotExist}]}
  promoteFrom: {rollout: prices-staging}
  strategy: {onNewRevision: Finish}
