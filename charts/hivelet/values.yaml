# The one image: operator, gateway, and every worker that names no image of its own.
image:
  repository: hivelet
  tag: "" # The default is the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets. Each namespace that runs agents needs its own copy.

operator:
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

gateway:
  replicas: 1
  retentionSeconds: 86400 # How long a finished run, with its files, stays in Redis.
  resources:
    requests: {cpu: 50m, memory: 384Mi}
    limits: {memory: 1536Mi}

redis:
  # An outside Redis 8, such as rediss://user@host:6379/0. With it, the chart runs no Redis.
  # Give it `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`.
  url: ""
  passwordSecret: # For `url`: a Secret in the release's namespace.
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
