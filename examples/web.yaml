# One Deployment on every cluster of the fleet: canaries first, then two at a time.
# Change the image and apply again for a second revision. In the sandbox, the tag `broken` never becomes ready.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: web}
spec:
  targetNamespace: web
  restartOnChange: true
  manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: web}}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers:
              - {name: web, image: "nginx:1.29"}
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: web}
spec:
  clusterSelector: {}
  policies: [web]
  strategy:
    # If no cluster has this label, the first by name is the canary.
    canarySelector: {matchLabels: {canary: "true"}}
    maxConcurrency: 2
    batchTimeout: 2m
