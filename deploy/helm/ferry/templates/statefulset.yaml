{{- $secrets := include "ferry.mountedSecrets" . | fromYaml }}
{{- $noImage := "set image.repository and image.tag: build deploy/Dockerfile, and push it where the cluster can pull it" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "ferry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ferry.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "ferry.name" . }}-nodes
  # No node is ready without the others. An update still replaces one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "ferry.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ferry.selector" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # A Service called ferry-http would otherwise set FERRY_HTTP_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The sleep below, and up to 15 s in which the node hands over its leadership and its clients.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "ferry.selector" . | nindent 18 }}
          {{- end }}
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "ferry.selector" $ | nindent 20 }}
            {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: ferry
          image: {{ printf "%s:%s" (required $noImage .Values.image.repository) (required $noImage .Values.image.tag) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - name: FERRY_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: FERRY_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- range $name, $value := mergeOverwrite (include "ferry.env" . | fromYaml) .Values.env }}
            - name: {{ quote $name }}
              {{- /* Helm reads numbers as floats, and would write a million as 1e+06. */}}
              value: {{ kindIs "float64" $value | ternary (int64 $value) $value | quote }}
            {{- end }}
          ports:
            {{- range $name, $port := include "ferry.clientPorts" . | fromYaml }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
            - {name: peer, containerPort: 7673}
            - {name: gossip, containerPort: 7946}
          # A node answers once it has checked its log, which may be long.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # So that the Service has stopped leading here before the clients are sent away.
            preStop:
              sleep: {seconds: 5}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ferry}
            {{- range $folder, $_ := $secrets }}
            - {name: {{ $folder }}, mountPath: /etc/ferry/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $folder, $secret := $secrets }}
        - name: {{ $folder }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
