# An OpenShift upgrade, an operator upgrade and a configuration change, in that order on each site.
# Two sites go at a time, at night in their own time zone. Each one's objects are saved first.
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: platform}
spec:
  manifests:
    - apiVersion: config.openshift.io/v1
      kind: ClusterVersion
      metadata: {name: version}
      spec:
        channel: stable-4.19
        desiredUpdate: {version: 4.19.1}
    # OpenShift calls an upgrade Completed while the workers are still rebooting. This waits for them.
    - apiVersion: machineconfiguration.openshift.io/v1
      kind: MachineConfigPool
      metadata:
        name: worker
        annotations: {tranche.dev/ownership: patch, tranche.dev/wave: "1"}
---
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: operators}
spec:
  targetNamespace: openshift-ptp
  rollback: Never   # OLM does not downgrade
  manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: openshift-ptp}}
    - apiVersion: operators.coreos.com/v1
      kind: OperatorGroup
      metadata: {name: ptp}
      spec: {targetNamespaces: [openshift-ptp]}
    - apiVersion: operators.coreos.com/v1alpha1
      kind: Subscription
      metadata:
        name: ptp
        annotations: {tranche.dev/approve-csv: ptp-operator.v4.19}
      spec:
        name: ptp-operator
        channel: "4.19"
        installPlanApproval: Manual
        source: redhat-operators
        sourceNamespace: openshift-marketplace
---
apiVersion: tranche.dev/v1alpha1
kind: FleetPolicy
metadata: {name: site-config}
spec:
  targetNamespace: openshift-ptp
  manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: clock}
      data: {site: $(cluster.name), profile: boundary}
---
apiVersion: tranche.dev/v1alpha1
kind: ClusterGroupRollout
metadata: {name: upgrade}
spec:
  clusterSelector: {matchLabels: {env: production}}
  policies: [platform, operators, site-config]
  strategy:
    canarySelector: {matchLabels: {canary: "true"}}
    maxConcurrency: 2
    batchTimeout: 3h   # a site's API server may be away for any part of this
  windows: [{schedule: "0 22 * * *", duration: 7h}]
  backup: {}
