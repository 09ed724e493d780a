{{- if .Values.rbac.create }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "tranche.grant" (list $ "operator" . (include "tranche.fleetRules" $)) }}
{{- end }}
{{- include "tranche.grant" (list $ "lease" .Release.Namespace (include "tranche.leaseRules" $)) }}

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
