{{/* A StatefulSet's name must leave room in a label for a revision's hash. */}}
{{- define "ferry.name" -}}
{{ contains "ferry" .Release.Name | ternary .Release.Name (printf "%s-ferry" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "ferry.nodesDomain" -}}
{{ include "ferry.name" . }}-nodes.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "ferry.serviceHost" -}}
{{ include "ferry.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "ferry.secretName" -}}
{{ .Values.auth.existingSecret | default (include "ferry.name" .) }}
{{- end }}

{{- define "ferry.selector" -}}
app.kubernetes.io/name: ferry
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ferry.labels" -}}
{{ include "ferry.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "ferry.clientPorts" -}}
grpc: 7672
amqp: 5672
rocketmq: 9876
http: 15672
{{- if .Values.tls.secretName }}
amqps: 5671
{{- end }}
{{- end }}

{{/* The node's variables, but for those that come from the pod. */}}
{{- define "ferry.env" -}}
FERRY_JOIN: {{ include "ferry.nodesDomain" . }}
FERRY_EXPECT: {{ .Values.replicas | quote }}
FERRY_CLIENT_ADVERTISE: $(FERRY_NAME).{{ include "ferry.nodesDomain" . }}
FERRY_CLUSTER_SECRET_FILE: /etc/ferry/secrets/cluster-secret
FERRY_ADMIN_USER: {{ .Values.auth.adminUser | quote }}
FERRY_ADMIN_PASSWORD_FILE: /etc/ferry/secrets/admin-password
# For `kubectl exec POD -- ferry ...`.
FERRY_URL: ferry://{{ urlquery .Values.auth.adminUser }}@localhost/
FERRY_PASSWORD_FILE: /etc/ferry/secrets/admin-password
{{- if .Values.tls.secretName }}
FERRY_TLS_CERT: /etc/ferry/tls/tls.crt
FERRY_TLS_KEY: /etc/ferry/tls/tls.key
{{- end }}
{{- if .Values.tls.clientCASecretName }}
FERRY_TLS_CLIENT_CA: /etc/ferry/client-ca/ca.crt
{{- end }}
{{- end }}

{{/* The Secrets that a pod mounts, by their folders in /etc/ferry. */}}
{{- define "ferry.mountedSecrets" -}}
secrets: {{ include "ferry.secretName" . | quote }}
{{- with .Values.tls.secretName }}
tls: {{ quote . }}
{{- end }}
{{- with .Values.tls.clientCASecretName }}
client-ca: {{ quote . }}
{{- end }}
{{- end }}
