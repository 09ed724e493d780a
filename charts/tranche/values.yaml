image:
  # Required. A chart from the release workflow has it filled in.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  # Such as sha256:..., to use in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The fleets to look after. If there are any, the operator gets rights in those namespaces only, which must exist.
watchNamespaces: []
# Where to make FleetClusters from: [{kind: argocd or cluster-api, namespace: SOURCE, fleet: NAMESPACE}].
# `fleet` is the source's own namespace, if absent. From a ManagedClusterSet, of which `global` has every cluster:
# [{kind: open-cluster-management, clusterSet: SET, fleet: NAMESPACE}].
clustersFrom: []
# Further ManagedClusterSets that a fleet may deliver to, with FleetClusters made by hand: [{clusterSet: SET, fleet: NAMESPACE}].
allowClusterSets: []
# The programs that members' kubeconfigs may run. The image has none: add them to it, or mount them.
allowExec: []
# The ServiceAccounts that FleetClusters may name in spec.identity: [{fleet: NAMESPACE, serviceAccountName: NAME}]. The operator can
# get tokens for these and no others. With `clustersFrom: {FIELD: VALUE}`, which may be empty, the EKS, GKE and AKS clusters that
# clustersFrom brings into the fleet get this identity.
identities: []
# For sovereign clouds, as PROVIDER: URL. The providers are aws, gcp, gcp-iam and azure.
tokenEndpoints: {}
agents:
  # The address that agents dial, such as https://hub.example.com:8443. If empty, no agents are accepted.
  url: ""
  # "[::]" in an IPv6 cluster.
  host: 0.0.0.0
  port: 8443
  # The image for agents. If empty, the operator's own.
  image: ""
  # Whatever is in front of it must pass TLS through.
  service:
    type: LoadBalancer
    port: 8443
    # For the type NodePort. If 0, Kubernetes chooses.
    nodePort: 0
    annotations: {}
    loadBalancerSourceRanges: []
# If there are any, charts and artifacts are fetched only from addresses that begin so. Plain HTTP needs such a prefix.
allowSources: []
# The endpoints that gates can ask, as NAME: URL. A URL may use $(VARIABLE) from extraEnv, for a password.
prometheus: {}
# For some of those endpoints, as NAME: FILE in the pod: a bearer token, a certificate authority, and a client certificate.
prometheusTokenFiles: {}
prometheusCaFiles: {}
prometheusCertFiles: {}
prometheusKeyFiles: {}
# As NAME: {HEADER: VALUE}, such as a tenant's X-Scope-OrgID.
prometheusHeaders: {}
# The same for the webhooks that gates can ask. A secret file signs the requests.
webhooks: {}
webhookTokenFiles: {}
webhookCaFiles: {}
webhookCertFiles: {}
webhookKeyFiles: {}
webhookHeaders: {}
webhookSecretFiles: {}
# If there are any, notifiers send only to addresses that begin so. Plain HTTP needs such a prefix.
allowNotify: []
# How long a RolloutRecord is kept after its run has ended, such as 365d. If empty, 90 days.
keepRecords: ""
log:
  format: json
  level: info
metrics:
  # "[::]" in an IPv6 cluster.
  host: 0.0.0.0
  port: 8080
extraArgs: []

crds:
  # They are upgraded with the chart, and stay when it is uninstalled. Only one release on a hub can hold them.
  install: true
rbac:
  # The operator's own roles and bindings.
  create: true
  # The ClusterRoles for viewers, editors, approvers and freezers. They are bound to nobody.
  userRoles: true
# Refuses a name on an approval or a request that is not the caller's own. It needs Kubernetes 1.30.
admissionPolicy:
  enabled: true
  # The groups that may write other people's names, as the restore of a hub must.
  restoreGroups: []
serviceAccount:
  create: true
  # The release's full name, if empty.
  name: ""
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

# One leads, and the others stand by.
replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# Memory grows with the fleet and its manifests, so there is no limit unless you set one.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
nodeSelector: {}
tolerations: []
# If empty, the replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
# On every object.
labels: {}
podLabels: {}
podAnnotations: {}
