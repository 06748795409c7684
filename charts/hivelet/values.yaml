# The one image: operator, guardian, gateway, and every worker that names no image of its own.
image:
  repository: hivelet
  tag: "" # The default is the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets. Each namespace that runs agents needs its own copy.

# With any, Hivelet has rights only in these and in its own, and refuses manifests elsewhere. They must exist.
watchNamespaces: []

# For the platform's own pods, Redis included.
nodeSelector: {}
tolerations: []
priorityClassName: ""

operator:
  replicas: 2 # One works, and the others wait for its Lease.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

guardian:
  replicas: 2 # While none is up, no manifest is admitted and no zombie starts.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

gateway:
  replicas: 2
  # Whether port 8080 has TLS too. Port 8443 always has, with the Secret hivelet-gateway-tls, which is made when absent.
  tls: false
  # Such as https://agents.example.com, for the URLs in cards and of files. The default is what each request's proxy says.
  publicUrl: ""
  # What a manifest's URLs may point at. `*` is every public address and the Services of the manifest's own namespace.
  # Any other private address needs its name or its network here, as in ["*", "vllm.models.svc", "10.20.0.0/16"].
  allowedHosts: ["*"]
  auditRecords: 50000 # How many of each namespace's newest decisions stay in Redis.
  retentionSeconds: 86400 # How long a finished run, with its files, stays.
  archiveSeconds: 604800 # How long a deleted namespace's state and audit log stay.
  queuedTasks: 10000 # With so many in a namespace, or half as many for one Agent or Swarm, new runs are refused.
  drainSeconds: 60 # How long one that stops waits for its model and tool calls.
  resources:
    requests: {cpu: 50m, memory: 384Mi}
    limits: {memory: 1536Mi}

zombies:
  runtimeClassName: "" # A sandbox for every zombie, such as gvisor or kata. No manifest can change it.

networkPolicy:
  enabled: true
  dns: # Where a zombie may ask for names.
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}
  apiServer: [] # Who may reach the guardian, such as [{ipBlock: {cidr: 10.0.0.0/28}}]. Empty: anyone.

login:
  groups: [system:authenticated] # Who may sign in with `hivelet`. RBAC then decides what each may do.

oidc:
  issuer: "" # With it, the gateway takes this provider's tokens.
  audience: ""
  jwksUrl: "" # The default is the one in the issuer's discovery document.
  ca: "" # PEM, if the provider's certificate is not from a public authority.
  usernameClaim: sub
  groupsClaim: groups
  prefix: "oidc:" # Goes before the user and each group, as RBAC and approver groups then name them.

signing:
  rotateSeconds: 2592000 # How long one key signs. At least 3600.

redis:
  # Unless this is false, the bundled Redis has TLS, with the Secret hivelet-redis-tls, which is made when absent.
  # For a `url` with a private authority, set it to true, and put that authority in the Secret, as `ca.crt`.
  tls: null

  # An outside Redis 8, such as rediss://user@host:6379/0, or rediss+cluster://user@host:6379 for a Redis Cluster.
  # With it, the chart runs no Redis.
  # Give it `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`.
  url: ""
  # A gateway does not start on a Redis that would lose data, unless that loss is named here: noAppendOnlyFile, eviction.
  acceptLoss: []
  passwordSecret: # For `url`: a Secret in the release's namespace.
    name: ""
    key: password
  sentinel: # With addresses, the host of `url` is their name for the master, as in rediss://user@mymaster/0.
    addresses: [] # Each HOST:PORT.
    passwordSecret: # If the Sentinels want one.
      name: ""
      key: password

  image: redis:8
  maxMemory: 1gb # Past this, new runs are refused. Accepted ones go on, so leave room below the limit.
  storage:
    size: 8Gi
    className: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}

# With a bucket, large files go there and not into Redis.
s3:
  bucket: ""
  endpoint: "" # Such as http://seaweedfs:8333. The default is AWS.
  region: us-east-1
  secret: "" # In the release's namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.

logLevel: info # Of the operator, the guardian and the gateway.

metrics:
  # The first two need the Prometheus operator's kinds.
  serviceMonitor: false # With a PodMonitor for the workers.
  rules: false
  dashboard: false # A ConfigMap with the label that Grafana's sidecar looks for.
  labels: {} # For all three, such as {release: prometheus}.

tracing:
  endpoint: "" # An OTLP collector's HTTP address, such as http://collector.observability:4318.
  headersSecret: "" # In the release's namespace, with the key `headers`: NAME=VALUE,NAME=VALUE.
  prompts: false # Whether spans hold prompts, replies and tools' values.
