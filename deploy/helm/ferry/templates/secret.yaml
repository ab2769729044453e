{{- if not .Values.auth.existingSecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "ferry.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "ferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ferry.labels" . | nindent 4 }}
  annotations:
    # The volumes outlive an uninstall, and their administrator keeps this password.
    helm.sh/resource-policy: keep
data:
  cluster-secret: {{ dig "data" "cluster-secret" (randAlphaNum 64 | b64enc) $kept | quote }}
  admin-password: {{ dig "data" "admin-password" (randAlphaNum 32 | b64enc) $kept | quote }}
{{- end }}
