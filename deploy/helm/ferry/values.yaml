image:
  # Required. Build deploy/Dockerfile, and push it where your cluster can pull it.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# Three nodes survive the loss of one, and five the loss of two. Before lowering it, run `ferry cluster remove`.
replicas: 3

auth:
  adminUser: admin
  # A Secret of your own, with the keys cluster-secret and admin-password. Without one, the chart generates both.
  # Give one if the chart is rendered away from the cluster, as by `helm template` or Argo CD, which would generate new ones each time.
  existingSecret: ""

tls:
  # A Secret with tls.crt and tls.key, such as cert-manager makes. It turns on TLS for every client port.
  secretName: ""
  # A Secret with ca.crt, the authorities whose client certificates are logins.
  clientCASecretName: ""

# Kubernetes lets neither change after the install.
storage:
  size: 20Gi
  # Empty for the cluster's default.
  className: ""

# A node keeps within its memory limit by itself.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# required keeps the nodes on different machines. Use preferred where there are fewer machines than nodes.
antiAffinity: required

# More of `ferry serve`'s variables, such as FERRY_LOG_FORMAT: json. They win over the chart's, and may use $(FERRY_NAME), the pod's name.
env: {}

service:
  # Any other type opens every client port beyond the cluster, so set tls.secretName too.
  type: ClusterIP
  annotations: {}

# For the Prometheus Operator.
podMonitor:
  # A Secret with the username and password of a user tagged monitoring. It turns the PodMonitor on.
  secretName: ""
  labels: {}

clusterDomain: cluster.local
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
