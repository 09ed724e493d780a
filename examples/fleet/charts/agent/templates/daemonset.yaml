apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: agent
          image: {{ .Values.image }}:{{ .Chart.Version }}
          args: [{{ printf "--cluster=%s" .Values.cluster | quote }}]
