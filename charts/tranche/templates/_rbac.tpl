{{/* The rule that lets a role read every kind. */}}
{{- define "tranche.readRule" -}}
- apiGroups: [tranche.dev]
  resources:
    - clustergrouprollouts
    - fleetbudgets
    - fleetclusters
    - fleetfreezes
    - fleetnotifiers
    - fleetoverrides
    - fleetpolicies
    - rolloutapprovals
    - rolloutrecords
    - rollouttargets
  verbs: [get, list, watch]
{{- end }}

{{/* What the operator does in a fleet. */}}
{{- define "tranche.fleetRules" -}}
{{ include "tranche.readRule" . }}
# A rollout's finalizer; clusterLabels, and the key of an agent that has joined.
- apiGroups: [tranche.dev]
  resources: [clustergrouprollouts, fleetclusters]
  verbs: [patch]
- apiGroups: [tranche.dev]
  resources:
    - clustergrouprollouts/status
    - fleetbudgets/status
    - fleetclusters/status
    - fleetfreezes/status
    - fleetnotifiers/status
    - fleetoverrides/status
    - fleetpolicies/status
    - rolloutapprovals/status
    - rollouttargets/status
  verbs: [patch]
- apiGroups: [tranche.dev]
  resources: [rolloutrecords, rollouttargets]
  verbs: [create, patch, delete]
# It reads kubeconfigs, manifests and variables, and keeps revisions.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [buckets, externalartifacts, gitrepositories, helmcharts, ocirepositories]
  verbs: [get, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "tranche.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "tranche.fullname" . | quote }}]
  verbs: [get, list, watch, update]
# RBAC cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}

{{/* What spec.identity does in a fleet. Takes the names of its ServiceAccounts. */}}
{{- define "tranche.identityRules" -}}
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: {{ uniq . | toJson }}
  verbs: [create]
{{- end }}

{{/* What clustersFrom does in a source's namespace. Takes the source's kind. */}}
{{- define "tranche.sourceRules" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
{{- if eq . "cluster-api" }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
{{- end }}
{{- end }}

{{/* What delivery through Open Cluster Management does. Each ManagedCluster has a namespace of its own. */}}
{{- define "tranche.workRules" -}}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [list, watch]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [list, watch, create, patch, delete]
{{- end }}

{{/* What clustersFrom does in the fleet that it fills. */}}
{{- define "tranche.filledFleetRules" -}}
- apiGroups: [tranche.dev]
  resources: [fleetclusters]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [patch]
{{- end }}

{{/*
A role, and its binding to the operator. Takes a list: the root context, the end of the role's name, its namespace
(empty for the whole cluster), and its rules.
*/}}
{{- define "tranche.grant" -}}
{{- $root := index . 0 -}}
{{- $name := printf "%s-%s" (include "tranche.fullname" $root) (index . 1) -}}
{{- $namespace := index . 2 -}}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" -}}
{{- $metadata := dict "name" $name "labels" (include "tranche.labels" (list $root) | fromYaml) -}}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "tranche.serviceAccount" $root | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
