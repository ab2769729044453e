{{- with .Values.podMonitor.secretName }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "ferry.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "ferry.labels" $ | fromYaml | merge (dict) $.Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "ferry.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      basicAuth:
        username: {name: {{ quote . }}, key: username}
        password: {name: {{ quote . }}, key: password}
      # A pod keeps its name, and not its address.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
      {{- with $.Values.tls.secretName }}
      scheme: https
      tlsConfig:
        serverName: {{ include "ferry.serviceHost" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
