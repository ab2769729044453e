# For clients: it leads only to nodes that are ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ferry.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "ferry.selector" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "ferry.clientPorts" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}, appProtocol: tcp}
    {{- end }}
---
# For discovery, and each pod's own name. No node is ready until the nodes have found each other.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ferry.name" . }}-nodes
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ferry.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ferry.selector" . | nindent 4 }}
  ports:
    - {name: peer, port: 7673, targetPort: peer, appProtocol: tcp}
    - {name: gossip, port: 7946, targetPort: gossip, appProtocol: tcp}
