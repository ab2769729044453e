apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "ferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ferry.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "ferry.selector" . | nindent 6 }}
