{{- if (.Values.agents).url }}
{{- $service := .Values.agents.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tranche.fullname" . | trunc 56 | trimSuffix "-" }}-agents
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" (list .) | nindent 4 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  # Only the leader listens. An agent that is sent to a standby tries again at once.
  selector: {{- include "tranche.selector" . | nindent 4 }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  ports:
    - name: agents
      port: {{ $service.port }}
      targetPort: agents
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
