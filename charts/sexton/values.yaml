image:
  # Required. No image is published: build and push your own.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # Takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

replicas: 2

serviceAccount:
  # Such as eks.amazonaws.com/role-arn, for the provider aws.
  annotations: {}

# Policies, budgets and notifiers. With none, nothing is removed.
policies: []
# - kind: ClusterPodPolicy
#   name: tidy
#   spec:
#     rules:
#       - {name: evicted, status: [Evicted], for: 1h}

# Removes only the pods of the release's namespace. Outside it, it only reads nodes, Budgets and the cluster's pause.
namespaceOnly: false
# With namespaceOnly: it gets no cluster-wide right, and does without those three.
standalone: false

# Each brings the rights that it needs. With none, the controller can remove only pods.
restart:
  # The Restart action, which patches Deployments.
  enabled: false
nodes:
  # Node policies and Maintenances. They also patch Deployments, to start a new pod before an only replica is drained.
  enabled: false
reboots:
  # An agent on each node, which reboots it when Sexton says. It needs nodes.enabled.
  enabled: false
  # The chart creates it, and Pod Security is off there.
  agentNamespace: sexton-agents
  # The file on a node that says that it needs a reboot. With "", the agent mounts nothing of the node.
  sentinel: /var/run/reboot-required
  # The signal that has the init system reboot. The default is systemd's.
  signal: null
  nodeSelector:
    kubernetes.io/os: linux
  # Where SELinux is enforcing, add seLinuxOptions: {type: spc_t}.
  podSecurityContext:
    runAsUser: 0
    seccompProfile: {type: RuntimeDefault}
    appArmorProfile: {type: Unconfined}
images:
  # Whoever may start image workers is in effect root on every node.
  enabled: false
  # The chart creates it, and Pod Security is off there.
  workerNamespace: sexton-workers
  # The fields of a WorkerConfig.
  workerConfig: {}
notifications:
  # Notifiers. They read their URLs from the Secrets of the release's namespace.
  enabled: false
eraser:
  # Serves Eraser's ImageList. It needs images.enabled, and Eraser's CRD and namespace.
  enabled: false
  namespace: eraser-system

extender:
  # Serves kube-scheduler's extender on port 8888.
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt. The scheduler must then show a certificate of that CA.
  tlsSecret: ""
  # A fixed address for the Service, since a scheduler on the host's network cannot resolve its name.
  clusterIP: ""

# What a namespaced PodPolicy may use, of Delete, Restart, force, gracePeriod and allow.
podPolicyAllow: []
log:
  format: json
  level: info
# "::" in a cluster that has only IPv6.
listenAddress: 0.0.0.0
# More flags of `sexton run`, such as --qps=100 or --dry-run.
extraArgs: []
# The controller's environment, as a container's env has it.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's sidecar.
  grafanaDashboard: false
  # On all three, for an operator that selects by label.
  labels: {}

resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
# Where the platform assigns ids, as OpenShift does, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
