{{- if .Values.rbac.userRoles }}
{{- range list "viewer" "editor" "approver" "freezer" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tranche.fullname" $ }}-{{ . }}
  labels: {{- include "tranche.labels" (list $) | nindent 4 }}
rules:
  {{- include "tranche.readRule" $ | nindent 2 }}
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  {{- if eq . "editor" }}
  - apiGroups: [tranche.dev]
    resources: [clustergrouprollouts, fleetbudgets, fleetclusters, fleetnotifiers, fleetoverrides, fleetpolicies]
    verbs: [create, update, patch, delete]
  {{- else if eq . "approver" }}
  - apiGroups: [tranche.dev]
    resources: [rolloutapprovals]
    verbs: [create]
  {{- else if eq . "freezer" }}
  - apiGroups: [tranche.dev]
    resources: [fleetfreezes]
    verbs: [create, update, patch, delete]
  {{- end }}
{{- end }}
{{- end }}
