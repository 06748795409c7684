# The operator, the guardian and the gateway run this image. So does every worker that names no image of its own.
image:
  repository: hivelet
  tag: "" # The default is the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: [] # The names of image pull Secrets. Each namespace that runs agents needs its own copy.

# If you list namespaces, Hivelet has rights only in those and in its own, and refuses manifests elsewhere. The
# namespaces must exist.
watchNamespaces: []

# These three settings apply to the platform's own pods, including Redis.
nodeSelector: {}
tolerations: []
priorityClassName: ""

# The user id of every pod, the agents' too. `auto` is 65532, except on OpenShift, where it is `none`. With `none`, the
# pods name no user, so that the cluster can assign one.
runAsUser: auto

# The outbound proxy of the gateway, agents, tool servers and package installers. Zombies never get it.
proxy:
  url: "" # Such as http://proxy.example.com:3128. Every namespace can read it, so put no password in it.
  noProxy: [] # Hosts, domains and networks to reach directly. The cluster's own names are always among them.

# The certificate of your company's CA, as PEM. The same pods trust it beside the public ones.
privateCa: ""

operator:
  replicas: 2 # One replica reconciles, and the others wait for its Lease.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}
  # These five are added to the pod or its container as they are. The guardian, the gateway and Redis have them too.
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

guardian:
  replicas: 2 # While no replica is up, no manifest is admitted and no zombie starts.
  resources:
    # On a busy node, a pod gets CPU in proportion to its request, and the API server waits only 10 s for an answer.
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

gateway:
  replicas: 2 # With `autoscaling`, this is the least number.
  # A HorizontalPodAutoscaler adds gateways when they are busy. Without a metrics-server, it keeps `replicas`.
  autoscaling:
    enabled: false
    maxReplicas: 8
    targetMillicores: 600 # The mean CPU of a gateway. One is full at 1000. Request as much in `resources`.
  # Whether ports 8080 and 8081 use TLS too. Port 8443 always does. The certificate is in the Secret
  # hivelet-gateway-tls, which is created if it is absent.
  tls: false
  # The gateway's public URL, such as https://agents.example.com. It is used for the URLs in A2A cards and of files. By
  # default, it is taken from each request's proxy headers.
  publicUrl: ""
  # The hosts that a manifest's URLs may point at. `*` allows every public address, and the Services of the manifest's
  # own namespace. For any other private address, add its name or its network, as in
  # ["*", "vllm.models.svc", "10.20.0.0/16"].
  allowedHosts: ["*"]
  auditRecords: 50000 # How many of each namespace's newest decisions stay in Redis.
  retentionSeconds: 86400 # How long a finished run and its files are kept.
  archiveSeconds: 604800 # How long a deleted namespace's state and audit log are kept.
  # New runs are refused when this many tasks are queued in a namespace, or half as many for one Agent or Swarm.
  queuedTasks: 10000
  drainSeconds: 60 # How long a stopping gateway waits for its model and tool calls.
  resources:
    requests: {cpu: 50m, memory: 384Mi}
    limits: {memory: 1536Mi}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAnnotations: {}
  serviceAccountAnnotations: {} # These give the gateway a cloud identity, for shared models and the bucket.

# An Ingress or an HTTPRoute for the console and the APIs. Neither exposes metrics or the workers' and operator's routes.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: "" # A Secret with the certificate for `host`. Leave it empty if your ingress has one already.
  annotations: {}
httpRoute:
  enabled: false
  host: ""
  parentRefs: [] # Such as [{name: public, namespace: gateways, sectionName: https}].
  requestTimeout: 0s # 0s lets a stream last as long as its run. Set "" if your implementation refuses timeouts.
  annotations: {}

workers:
  # The default requests and limits of the pods in the agents' namespaces. A manifest's own `resources` come first, and
  # the defaults are adjusted to each namespace's LimitRanges and ResourceQuotas.
  resources: {}

zombies:
  runtimeClassName: "" # A sandbox for every zombie, such as gvisor or kata. No manifest can change it.

# Where `requirements`, and the `uvx` and `npx` of a ToolServer, get their packages. The defaults are the public
# registries. Every namespace can read these URLs, so put no password in them.
packages:
  pythonIndex: "" # Such as https://packages.example.com/simple.
  npmRegistry: ""

networkPolicy:
  enabled: true
  dns: # The DNS servers that workers may reach. The address in a pod's resolv.conf is added, which covers NodeLocal DNS.
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: kube-dns}}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      podSelector: {matchLabels: {k8s-app: node-local-dns}}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}
  # The API server, such as [{ipBlock: {cidr: 10.0.0.0/28}}]. If you set it, only it and builders may reach the guardian.
  apiServer: []
  # Who may read the gateway's metrics, which show each namespace's spend, beside the pods in the chart's namespace.
  metrics:
    - namespaceSelector:
        matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: In
            values: [monitoring, prometheus, observability, kube-system, gmp-system, gke-gmp-system, openshift-user-workload-monitoring]
  # The egress rules of the operator, the guardian and the gateway, beside DNS and Hivelet's own pods. If you narrow
  # them, keep the API server, your models, tool servers, identity provider, Redis and bucket.
  egress: [{}]
  # The operator opens what a worker needs wherever a NetworkPolicy denies its egress. Set this if the denial comes from
  # elsewhere, such as a cluster-wide policy of Calico or Cilium.
  defaultDeny: false
  # In such a namespace, the egress rules of the pods that install packages. The default is port 443 of public
  # addresses, or nothing if `gateway.allowedHosts` lacks `*`. List your proxy or your package index here.
  packages: []

login:
  groups: [system:authenticated] # Who may sign in with `hivelet`. RBAC then decides what each may do.

oidc:
  issuer: "" # If this is set, the gateway accepts this provider's tokens.
  clientId: "" # If this is set, the console signs people in. Register https://HOST/auth/callback as the redirect URI.
  clientSecret: # The Secret with the client's secret, in the release's namespace. A public client needs none.
    name: ""
    key: clientSecret
  scopes: [openid, profile, email] # Some providers send groups only with the scope `groups`.
  sessionSeconds: 28800 # How long a person stays signed in to the console.
  audience: "" # The audience of the bearer tokens to accept. The default is `clientId`.
  jwksUrl: "" # The default is the one in the issuer's discovery document.
  ca: "" # The CA certificate as PEM, if the provider's certificate is not from a public authority.
  usernameClaim: sub
  groupsClaim: groups
  prefix: "oidc:" # This is put before the user and each group. RBAC and approver groups must include it.

signing:
  rotateSeconds: 2592000 # How long a signing key is used before it is replaced. The minimum is 3600.

redis:
  # Unless this is false, the bundled Redis uses TLS, with the Secret hivelet-redis-tls, which is created if absent. For
  # a `url` with a private CA, set this to true, and put the CA's certificate into that Secret as `ca.crt`.
  tls: null

  # An external Redis or Valkey, such as rediss://user@host:6379/0, or rediss+cluster://user@host:6379 for a cluster.
  # If this is set, the chart runs no Redis of its own.
  # Give it `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`.
  url: ""
  # A gateway does not start on a Redis that would lose data, unless that loss is named here: noAppendOnlyFile, eviction.
  acceptLoss: []
  passwordSecret: # The Secret with the password for `url`, in the release's namespace.
    name: ""
    key: password
  sentinel: # With Sentinels, the host in `url` is their name for the master, as in rediss://user@mymaster/0.
    addresses: [] # The address of each Sentinel, as HOST:PORT.
    passwordSecret: # The Secret with the Sentinels' password, if they need one.
      name: ""
      key: password

  image: redis:8
  maxMemory: 1gb # Above this, new runs are refused. Accepted runs continue, so keep it below the memory limit.
  storage:
    size: 8Gi
    className: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# With a bucket, large files go there and not into Redis.
s3:
  bucket: ""
  endpoint: "" # Such as http://seaweedfs:8333. The default is AWS.
  region: us-east-1
  # A Secret in the release's namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without it, the gateway
  # uses its own AWS identity.
  secret: ""

logLevel: info # The log level of the operator, the guardian and the gateway.

metrics:
  # `serviceMonitor` and `rules` need the Prometheus operator's CRDs.
  serviceMonitor: false # This also creates a PodMonitor for the workers.
  rules: false
  dashboard: false # A ConfigMap with the label that Grafana's sidecar looks for.
  labels: {} # Extra labels for all of these objects, such as {release: prometheus}.

tracing:
  endpoint: "" # An OTLP collector's HTTP address, such as http://collector.observability:4318.
  headersSecret: "" # A Secret in the release's namespace, with the key `headers`: NAME=VALUE,NAME=VALUE.
  prompts: false # Whether spans hold prompts, replies and tools' values.
