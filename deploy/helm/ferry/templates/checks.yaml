{{- if and .Values.tls.clientCASecretName (not .Values.tls.secretName) }}
{{- fail "tls.clientCASecretName does nothing without TLS; set tls.secretName too" }}
{{- end }}

{{- /* A pod that is scaled away still counts as a voter, so the rest could lose their majority. A removed node exits. */}}
{{- $name := include "ferry.name" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name | dig "spec" "replicas" 0 | int }}
{{- range untilStep (int .Values.replicas) $running 1 }}
{{- $pod := printf "%s-%d" $name . }}
{{- range lookup "v1" "Pod" $.Release.Namespace $pod | dig "status" "conditions" list }}
{{- if and (eq .type "Ready") (eq .status "True") }}
{{- fail (printf "%s is still a member; before lowering replicas, run: ferry cluster remove %s" $pod $pod) }}
{{- end }}
{{- end }}
{{- end }}
