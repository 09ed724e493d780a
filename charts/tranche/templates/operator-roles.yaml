{{- if .Values.rbac.create }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "tranche.grant" (list $ "operator" . (include "tranche.fleetRules" $)) }}
{{- end }}
{{- include "tranche.grant" (list $ "lease" .Release.Namespace (include "tranche.leaseRules" $)) }}

{{- $accounts := dict }}
{{- range .Values.identities }}
{{- if and (eq .fleet $.Release.Namespace) (eq .serviceAccountName (include "tranche.serviceAccount" $)) }}
{{- fail "identities names the operator's own ServiceAccount. Give the fleet an account of its own" }}
{{- end }}
{{- $_ := set $accounts .fleet (append (get $accounts .fleet | default list) .serviceAccountName) }}
{{- end }}
{{- range $fleet, $names := $accounts }}
{{- include "tranche.grant" (list $ "identities" $fleet (include "tranche.identityRules" $names)) }}
{{- end }}

{{- /* Sources may share a namespace or a fleet, and each role must come once. */}}
{{- $grants := list }}
{{- $works := list "open-cluster-management" "" (include "tranche.workRules" $) }}
{{- if .Values.allowClusterSets }}
{{- $grants = append $grants $works }}
{{- end }}
{{- range .Values.clustersFrom }}
{{- if .clusterSet }}
{{- $grants = append $grants $works }}
{{- else }}
{{- $grants = append $grants (list (printf "from-%s" .kind) .namespace (include "tranche.sourceRules" .kind)) }}
{{- end }}
{{- $grants = append $grants (list "clusters" (.fleet | default .namespace) (include "tranche.filledFleetRules" $)) }}
{{- end }}
{{- range uniq $grants }}
{{- include "tranche.grant" (prepend . $) }}
{{- end }}
{{- end }}
