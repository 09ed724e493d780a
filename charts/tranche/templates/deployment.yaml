apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tranche.metadata" (list .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tranche.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tranche.serviceAccount" . | quote }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "tranche.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - {{ printf "--metrics-addr=%s:%d" .Values.metrics.host (int .Values.metrics.port) | quote }}
            - --lease={{ .Release.Namespace }}/{{ include "tranche.fullname" . }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- with .Values.keepRecords }}
            - --keep-records={{ . }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- range .Values.clustersFrom }}
            {{- $fleet := .fleet | default .namespace }}
            {{- if and $.Values.watchNamespaces (not (has $fleet $.Values.watchNamespaces)) }}
            {{- fail (printf "clustersFrom fills the fleet %s, so add that to watchNamespaces" $fleet) }}
            {{- end }}
            - --clusters-from={{ .kind }}:{{ .clusterSet | default .namespace }}={{ $fleet }}
            {{- end }}
            {{- range .Values.allowClusterSets }}
            - --allow-cluster-set={{ .clusterSet }}={{ .fleet }}
            {{- end }}
            {{- range .Values.allowExec }}
            - {{ printf "--allow-exec=%s" . | quote }}
            {{- end }}
            {{- range $identity := .Values.identities }}
            {{- if hasKey . "clustersFrom" }}
            {{- $parts := list (printf "--clusters-identity=%s=%s" .fleet .serviceAccountName) }}
            {{- range $field, $value := .clustersFrom }}
            {{- $parts = append $parts (printf "%s=%s" $field $value) }}
            {{- end }}
            - {{ join "," $parts | quote }}
            {{- end }}
            {{- end }}
            {{- range $provider, $url := .Values.tokenEndpoints }}
            - {{ printf "--token-endpoint=%s=%s" $provider $url | quote }}
            {{- end }}
            {{- if (.Values.agents).url }}
            - {{ printf "--agent-addr=%s:%d" .Values.agents.host (int .Values.agents.port) | quote }}
            - {{ printf "--agent-url=%s" .Values.agents.url | quote }}
            - {{ printf "--agent-image=%s" (.Values.agents.image | default (include "tranche.image" .)) | quote }}
            {{- end }}
            {{- range .Values.allowSources }}
            - {{ printf "--allow-source=%s" . | quote }}
            {{- end }}
            {{- range .Values.allowNotify }}
            - {{ printf "--allow-notify=%s" . | quote }}
            {{- end }}
            {{- range $key := list "prometheus" "prometheusTokenFiles" "prometheusCaFiles" "prometheusCertFiles" "prometheusKeyFiles" "webhooks" "webhookTokenFiles" "webhookCaFiles" "webhookCertFiles" "webhookKeyFiles" "webhookSecretFiles" }}
            {{- range $name, $value := get $.Values $key | default dict }}
            - {{ printf "--%s=%s=%s" (regexReplaceAll "(ile|hook)s$" (kebabcase $key) "${1}") $name $value | quote }}
            {{- end }}
            {{- end }}
            {{- range $kind := list "prometheus" "webhook" }}
            {{- range $name, $headers := get $.Values (print $kind "Headers") | default dict }}
            {{- range $header, $value := $headers }}
            - {{ printf "--%s-header=%s=%s: %s" $kind $name $header $value | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- if (.Values.agents).url }}
            - name: agents
              containerPort: {{ .Values.agents.port }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          env:
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- if not (regexMatch "\"name\":\"TMPDIR\"" (toJson .Values.extraEnv)) }}
            - {name: TMPDIR, value: /scratch}
            {{- end }}
          volumeMounts:
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            - {name: tranche-scratch, mountPath: /scratch}
      volumes:
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        # Where helm and kustomize work. The root is read-only.
        - {name: tranche-scratch, emptyDir: {}}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "tranche.selector" . | nindent 20 }}
      {{- end }}
