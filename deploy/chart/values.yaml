# docs/installation.md explains the choices. The release's namespace is the control namespace.

# No image is published. Build deploy/Dockerfile, and push it to a registry of your own.
image:
  repository: argosy
  tag: "" # The chart's appVersion if empty.
  digest: "" # sha256:..., in place of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Such as {name: registry}.

# Installs the CRDs that the cluster lacks. None is ever changed or deleted.
crds: true
# Creates the project `default`, which permits everything, if there is none. From then on it is yours.
defaultProject: true

# The keys of argosy-cm; see docs/configuration.md. `clusters` and `applicationSets` keep the value that they have in
# the cluster until you give another. Beside a running Argo CD, they start as `claimed` and false.
settings: {}

# Further namespaces that may hold Applications, as names or globs.
applicationNamespaces: []

# Roles in place of ClusterRoles.
namespaceOnly: false
# With namespaceOnly, where applications may deploy in this cluster: a list, which may be empty. null is the release's
# namespace.
destinationNamespaces: null
# With namespaceOnly, writes the cluster Secret that names those namespaces, unless there is one or Argo CD runs here.
inClusterSecret: true

rbac:
  create: true
  # What applications may do in this cluster, or in destinationNamespaces. Empty if they deploy only to other clusters.
  deployRules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: ["*"]

# Who makes the certificates and the cache key: `helm`, or a `job` in the cluster. Choose `job` for `helm template` and
# for tools that use it: there Helm cannot see the keys that exist, and would draw new ones each time.
keys: helm

tls:
  enabled: true
  # A Secret of your own with ca.crt, tls.crt and tls.key. The certificate must have the DNS name `argosy`.
  existingSecret: ""

# Listen on IPv6, for clusters whose Pods have such an address first.
ipv6: false

log:
  level: info
  format: json

# An OTLP/gRPC collector for traces, such as http://collector.monitoring:4317.
otlpEndpoint: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# For every Pod. controller, repoServer, coordinator and redis each take the same keys, which replace these.
common:
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# controller, repoServer and coordinator also take these, as in a Pod: extraArgs, extraEnv, extraEnvFrom, extraVolumes,
# extraVolumeMounts, extraContainers, initContainers, topologySpreadConstraints.
# Their requests are sized for 10,000 applications on four shards: see docs/performance.md.

# The shards.
controller:
  replicas: 2 # The least, with autoscaling.
  autoscaling:
    enabled: true
    maxReplicas: 8
    cpuPercent: 100
    # Each new shard takes applications over, so a short burst should not add one.
    behavior:
      scaleUp:
        stabilizationWindowSeconds: 300
        policies: [{type: Pods, value: 1, periodSeconds: 120}]
      scaleDown:
        stabilizationWindowSeconds: 3600
        policies: [{type: Pods, value: 1, periodSeconds: 600}]
  maxUnavailable: 1 # null for no disruption budget.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # A folder of Lua health scripts, from extraVolumes.
  healthDir: ""
  # The Redis of Argo CD's API server, to keep its web UI and CLI working.
  argocdRedis:
    url: "" # It may hold $(REDIS_PASSWORD).
    urlFrom: {} # Or from a Secret: {name: ..., key: ...}.
    passwordFrom: {} # Sets REDIS_PASSWORD: {name: argocd-redis, key: auth}.
    # The labels of its Pods, if a NetworkPolicy guards them. The chart then adds one that admits the shards.
    podLabels: {}

repoServer:
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 6
    cpuPercent: 100
    # A new replica starts with no mirrors.
    behavior:
      scaleUp:
        stabilizationWindowSeconds: 120
      scaleDown:
        stabilizationWindowSeconds: 1800
  maxUnavailable: 1
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}
  parallelism: 4
  cacheMiB: 128
  diskMiB: 10240 # For git mirrors. The volume gets 6 GiB more, for downloads and renders in progress.
  # A folder of NAME/plugin.yaml files, from extraVolumes.
  pluginDir: ""
  # Argo CD's plugin sidecars, as they are. The chart adds the volumes `var-files` and `plugins` that they mount.
  pluginSidecars: []
  # The plugin of each, as NAME or NAME-VERSION. It then counts as down, not as absent, until it has started.
  pluginNames: []
  # The image whose program they run as /var/run/argocd/argocd-cmp-server.
  argocdImage: quay.io/argoproj/argocd:v3.5.1

coordinator:
  replicas: 2
  maxUnavailable: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# Shares renders between repo-servers and across restarts. Everything works without it.
redis:
  enabled: false
  image: public.ecr.aws/docker/library/redis:8.2.3-alpine
  maxMemory: 256mb
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 384Mi}
  # A Redis of your own, in place of the chart's.
  url: ""
  urlFrom: {} # {name: ..., key: ...}

networkPolicy:
  enabled: true
  # Who may reach the HTTP ports, for metrics and webhooks, as in a rule's `from`. Empty means anybody.
  httpFrom: []
  # A repository can make a repo-server request any URL. These rules keep it from link-local and cloud metadata
  # addresses; better, name your git hosts and registries. Rules of your own replace these, so they must also admit DNS,
  # otlpEndpoint, redis.url and what plugins need. The chart's Redis is always allowed.
  repoServerEgress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
        - ipBlock: {cidr: "::/0", except: ["fe80::/10", "fd00:ec2::/32"]}

monitoring:
  podMonitor: false # For the Prometheus Operator.
  rules: false # A PrometheusRule with files/alerts.yaml.
  dashboard: false # A ConfigMap with files/dashboard.json, for Grafana's sidecar.
  labels: {} # For those three, such as {release: prometheus}.
