# Three policies in order, of which one is for some clusters only. A quarter of the fleet goes at a time, and the run
# carries on past one failed cluster.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: telemetry-base}
spec:
  targetNamespace: telemetry
  manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: telemetry}}
    - {apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}
---
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: telemetry-eu}
spec:
  clusterSelector: {matchLabels: {region: eu}}
  targetNamespace: telemetry
  manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: residency}
      data: {ENDPOINT: "https://eu.telemetry.example.com"}
---
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: telemetry-agent}
spec:
  restartOnChange: true
  targetNamespace: telemetry
  manifests:
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            serviceAccountName: agent
            containers:
              - name: agent
                image: "busybox:1.37"
                command: [sleep, infinity]
                envFrom: [{configMapRef: {name: residency, optional: true}}]
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: telemetry}
spec:
  clusterSelector: {}
  policies: [telemetry-base, telemetry-eu, telemetry-agent]
  strategy:
    maxConcurrency: "25%"
    maxFailures: 1
    timeout: 1h
  deletionPolicy: Delete
