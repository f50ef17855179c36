# Build the image from deploy/container/Dockerfile, and push it to a registry of yours.
image:
  repository: localhost/wick
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Profiles go to each backend that has a url. With none they stay on the node. Each takes:
#   url, protocol, tenant, user   as the flags --pyroscope, --pyroscope-protocol and so on
#   secret.name                   a Secret in the release's namespace
#   secret.token, .password, .header, .ca, .cert, .key
#                                 the keys of that Secret that hold these files
backends:
  pyroscope: {}
  parca: {}
  otlp: {}

# Added to every profile, such as cluster: eu-1.
labels: {}
# Prometheus relabel rules.
relabelConfigs: []
# Any other setting of wick's configuration file.
config: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Serves /metrics and the probes. Give "[::]" in an IPv6 cluster.
listen:
  address: 0.0.0.0
  port: 7171

# On a node that is saturated, the CPU request is all that the agent gets.
# By default the agent keeps to three quarters of the limit or less; raise it with memory_budget.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 512Mi

# The spool, the index cache and kept profiles. It must be writable by user 7171.
dataVolume:
  emptyDir:
    sizeLimit: 2Gi

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: ""
hostNetwork: false
podLabels: {}
podAnnotations: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

securityContext:
  # Kubernetes gives capabilities only to root. The agent becomes user 7171 as it starts.
  runAsUser: 0
  privileged: false
  readOnlyRootFilesystem: true
  seccompProfile:
    type: RuntimeDefault
  # The usual container type may not read the host's processes.
  seLinuxOptions:
    type: spc_t
  capabilities:
    drop: [ALL]
    add:
      - BPF
      - PERFMON
      - SYS_PTRACE
      - DAC_READ_SEARCH
      - CHECKPOINT_RESTORE
      - SYSLOG
      # The agent drops these as it starts.
      - SYS_ADMIN # Only for kernel.perf_event_paranoid above 2.
      - SYS_RESOURCE # Only for Linux 5.10.
      - SETUID
      - SETGID

# With create: false, name a service account that may list and watch pods.
serviceAccount:
  create: true
  name: ""
rbac:
  create: true

# Needs the Prometheus operator.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
