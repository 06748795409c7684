# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: Agent
    plural: agents
    singular: agent
    categories:
    - hivelet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Replicas
      type: string
      jsonPath: .status.replicas
    - name: Model
      type: string
      jsonPath: .spec.model.profile
    - name: Old tasks
      type: integer
      jsonPath: .status.oldTasks
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: An Agent is a long-running worker that runs your Python, or a model in a tool loop.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
          spec:
            properties:
              requirements:
                default: []
                description: The Python packages to install first, as in a `requirements.txt`.
                items:
                  maxLength: 500
                  pattern: ^[A-Za-z0-9][ -~]*$
                  type: string
                maxItems: 1000
                type: array
              packageIndexes:
                default: []
                description: Private indexes, which are searched in order before the default one.
                items:
                  properties:
                    url:
                      description: The URL of the index, which usually ends in `/simple`.
                      maxLength: 2000
                      pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                      type: string
                    username:
                      maxLength: 200
                      type: string
                      description: The user name. The default is `__token__`.
                    password:
                      properties:
                        name:
                          description: The name of the Secret or ConfigMap, which must be in this namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The key that holds the value.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret that holds the password or the token.
                    default:
                      type: boolean
                      default: false
                      description: If true, the index replaces the default one, and is searched last.
                  required:
                  - url
                  type: object
                maxItems: 10
                type: array
              description:
                description: What the agent does. It appears on the agent's A2A card, and planners read it.
                type: string
              instructions:
                description: The system prompt of the agent's model calls.
                type: string
              model:
                properties:
                  profile:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The name of a CapabilityProfile in this namespace. No other model is then used.
                  requires:
                    properties:
                      codeGeneration:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Writing programs that run.
                      toolUsage:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Calling the right tool, with the right arguments.
                      reasoning:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Solving problems of several steps.
                      planning:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Putting work in order.
                      structuredOutput:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Writing JSON of a given shape.
                      contextSpan:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Finding facts in a long text.
                      instructionFollowing:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: Following instructions.
                    type: object
                    description: The minimum score that the work needs in each dimension, from 0 to 1.
                  weights:
                    properties:
                      codeGeneration:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `codeGeneration`.
                      toolUsage:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `toolUsage`.
                      reasoning:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `reasoning`.
                      planning:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `planning`.
                      structuredOutput:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `structuredOutput`.
                      contextSpan:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `contextSpan`.
                      instructionFollowing:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: The weight of `instructionFollowing`.
                    type: object
                    description: How much each dimension counts. By default, a weight equals the dimension's requirement.
                  prefer:
                    enum:
                    - cheapest
                    - fastest
                    - value
                    type: string
                    description: How to choose among models that fit equally well. The default is `cheapest`.
                  maxUsdPerCall:
                    minimum: 0
                    type: number
                    description: Excludes models whose typical call costs more than this, in US dollars.
                  maxSecondsPerCall:
                    exclusiveMinimum: true
                    type: number
                    description: Excludes models whose calls take longer than this, in seconds.
                    minimum: 0
                  checkAnswers:
                    type: boolean
                    description: Whether a model that was selected by `requires` has its answers checked, so that
                      a stronger model is asked if one looks wrong. The default is true.
                type: object
                x-kubernetes-validations:
                - message: '`profile` does not go with `weights`. Remove one of them.'
                  rule: '!has(self.profile) || !has(self.weights)'
                - message: '`profile` does not go with `prefer`. Remove one of them.'
                  rule: '!has(self.profile) || !has(self.prefer)'
                - message: '`profile` does not go with `maxUsdPerCall`. Remove one of them.'
                  rule: '!has(self.profile) || !has(self.maxUsdPerCall)'
                - message: '`profile` does not go with `maxSecondsPerCall`. Remove one of them.'
                  rule: '!has(self.profile) || !has(self.maxSecondsPerCall)'
                description: The agent's model, or its requirements for one. The default is the model with the best
                  scores.
              tools:
                default: []
                description: The tools that the agent may use. Each is a built-in tool's name, `SERVER/TOOL` or
                  `SERVER/*`.
                items:
                  maxLength: 200
                  pattern: ^(read_file|write_file|edit_file|list_files|run_python|run_shell|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                  type: string
                maxItems: 100
                type: array
              sandbox:
                properties:
                  requirements:
                    default: []
                    description: The Python packages to install first, as in a `requirements.txt`.
                    items:
                      maxLength: 500
                      pattern: ^[A-Za-z0-9][ -~]*$
                      type: string
                    maxItems: 1000
                    type: array
                  packageIndexes:
                    default: []
                    description: Private indexes, which are searched in order before the default one.
                    items:
                      properties:
                        url:
                          description: The URL of the index, which usually ends in `/simple`.
                          maxLength: 2000
                          pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                          type: string
                        username:
                          maxLength: 200
                          type: string
                          description: The user name. The default is `__token__`.
                        password:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: The Secret that holds the password or the token.
                        default:
                          type: boolean
                          default: false
                          description: If true, the index replaces the default one, and is searched last.
                      required:
                      - url
                      type: object
                    maxItems: 10
                    type: array
                  idleSeconds:
                    default: 600
                    description: How long a sandbox's pod is kept after its last call, in seconds. Its files outlast
                      the pod, but its variables and processes do not.
                    maximum: 86400
                    minimum: 1
                    type: integer
                  max:
                    default: 20
                    description: The maximum number of the agent's sandbox pods at one time. The longest idle one
                      makes room for a new one.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  image:
                    minLength: 1
                    type: string
                    description: The sandbox's container image. It must be built on Hivelet's runtime image.
                  resources:
                    properties:
                      requests:
                        default: {}
                        description: The resources that the scheduler reserves for the container.
                        type: object
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                      limits:
                        default: {}
                        description: The maximum resources that the container may use.
                        type: object
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                    type: object
                    description: The resource requests and limits of each sandbox's container.
                  podTemplate:
                    properties:
                      metadata:
                        properties:
                          labels:
                            default: {}
                            description: Additional labels for the pod.
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            default: {}
                            description: Additional annotations for the pod.
                            type: object
                            additionalProperties:
                              type: string
                        type: object
                        default: {}
                        description: Labels and annotations that are added to the pod.
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        properties:
                          serviceAccountName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                            description: A ServiceAccount of this namespace, whose token the pod gets. The manifest's
                              author must have permission to create pods. Not for zombies.
                          runtimeClassName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                            description: The RuntimeClass of a sandbox, such as gVisor or Kata.
                          nodeSelector:
                            type: object
                            description: The labels that the pod's node must have, as in a Pod.
                            additionalProperties:
                              type: string
                          affinity:
                            type: object
                            description: The pod's affinity rules, as in a Pod.
                            x-kubernetes-preserve-unknown-fields: true
                          tolerations:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            description: The pod's tolerations, as in a Pod.
                          topologySpreadConstraints:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                            description: How the pods are spread over the cluster, as in a Pod.
                          priorityClassName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                            description: The pod's PriorityClass. The `system-` classes are not allowed.
                          imagePullSecrets:
                            default: []
                            description: Secrets for pulling the image. The manifest's author must have permission
                              to read them.
                            items:
                              properties:
                                name:
                                  description: The object's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          volumes:
                            default: []
                            description: Additional volumes for the pod.
                            items:
                              properties:
                                name:
                                  description: The volume's name.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                emptyDir:
                                  properties:
                                    medium:
                                      type: string
                                      description: With `Memory`, the volume is kept in memory.
                                      enum:
                                      - Memory
                                    sizeLimit:
                                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      x-kubernetes-int-or-string: true
                                      description: The maximum size of the volume.
                                  type: object
                                  description: A scratch folder.
                                  x-kubernetes-preserve-unknown-fields: true
                                configMap:
                                  properties:
                                    name:
                                      description: The object's name. It must be in this namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                                  description: A ConfigMap to mount. The manifest's author must have permission
                                    to read it.
                                  x-kubernetes-preserve-unknown-fields: true
                                secret:
                                  properties:
                                    secretName:
                                      description: The Secret's name. It must be in this namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - secretName
                                  type: object
                                  description: A Secret to mount. The manifest's author must have permission to
                                    read it. Zombies cannot mount a Secret.
                                  x-kubernetes-preserve-unknown-fields: true
                                persistentVolumeClaim:
                                  properties:
                                    claimName:
                                      description: The PersistentVolumeClaim's name. It must be in this namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    readOnly:
                                      type: boolean
                                      description: Whether the volume is attached read-only.
                                  required:
                                  - claimName
                                  type: object
                                  description: A claim to mount. The manifest's author must have permission to create
                                    pods. Not for zombies.
                                  x-kubernetes-preserve-unknown-fields: true
                                csi:
                                  properties:
                                    driver:
                                      description: The CSI driver, such as `secrets-store.csi.k8s.io`.
                                      minLength: 1
                                      type: string
                                    readOnly:
                                      type: boolean
                                      description: Whether the volume is attached read-only.
                                    fsType:
                                      type: string
                                      description: The type of the volume's file system.
                                    volumeAttributes:
                                      type: object
                                      description: The driver's own settings.
                                      additionalProperties:
                                        type: string
                                    nodePublishSecretRef:
                                      properties:
                                        name:
                                          description: The object's name. It must be in this namespace.
                                          maxLength: 253
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                          type: string
                                      required:
                                      - name
                                      type: object
                                      description: A Secret for the driver. The manifest's author must have permission
                                        to read it.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - driver
                                  type: object
                                  description: A CSI volume. The manifest's author must have permission to create
                                    pods. Not for zombies.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              type: object
                              x-kubernetes-validations:
                              - message: Give exactly one of `emptyDir`, `configMap`, `secret`, `persistentVolumeClaim`,
                                  `csi`.
                                rule: '(has(self.emptyDir) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret)
                                  ? 1 : 0) + (has(self.persistentVolumeClaim) ? 1 : 0) + (has(self.csi) ? 1 : 0)
                                  == 1'
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 50
                            type: array
                          containers:
                            default: []
                            description: Says where the pod's container mounts the `volumes`.
                            items:
                              properties:
                                name:
                                  description: The name of the pod's only container.
                                  type: string
                                  enum:
                                  - worker
                                volumeMounts:
                                  default: []
                                  description: Additional volume mounts for the container.
                                  items:
                                    properties:
                                      name:
                                        description: The name of an entry of `volumes`.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      mountPath:
                                        description: The path at which the volume is mounted.
                                        pattern: ^/
                                        type: string
                                      readOnly:
                                        type: boolean
                                        description: Whether the mount is read-only.
                                      subPath:
                                        type: string
                                        description: The path inside the volume to mount, instead of its root.
                                    required:
                                    - name
                                    - mountPath
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            maxItems: 1
                            type: array
                        type: object
                        default: {}
                        description: Settings that are added to the pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Additional settings for each sandbox's pod.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                description: Gives each conversation a pod of its own, in which `run_shell` and `run_python` run.
                  If `tools` lists neither of them, the agent gets both, and the four file tools.
              mcpServers:
                default: []
                description: The MCP servers that provide the agent's remote tools.
                items:
                  properties:
                    headers:
                      default: []
                      description: HTTP headers to send with every request.
                      items:
                        properties:
                          name:
                            description: The header's name.
                            maxLength: 100
                            pattern: ^[-A-Za-z0-9_]+$
                            type: string
                          value:
                            pattern: ^[ -~]*$
                            type: string
                            description: The header's value, if it is not secret.
                          secret:
                            properties:
                              name:
                                description: The name of the Secret or ConfigMap, which must be in this namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              key:
                                description: The key that holds the value.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: The Secret that holds the header's value.
                          prefix:
                            description: Text to put before the value, such as `Bearer `.
                            pattern: ^[ -~]*$
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: Give exactly one of `value`, `secret`.
                          rule: '(has(self.value) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1'
                      maxItems: 20
                      type: array
                    readOnly:
                      default: []
                      description: The server's tools that change nothing. Hivelet ignores the server's own hints
                        about this.
                      items:
                        maxLength: 128
                        pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                        type: string
                      type: array
                    idempotent:
                      default: []
                      description: The server's tools that are safe to run again after a crash.
                      items:
                        maxLength: 128
                        pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                        type: string
                      type: array
                    untrusted:
                      default: false
                      description: The server's tools whose results taint the task that reads them. Give a list,
                        or `true` for all tools.
                      x-kubernetes-preserve-unknown-fields: true
                    timeoutSeconds:
                      default: 300
                      description: How long one call may take, in seconds.
                      maximum: 3600
                      minimum: 1
                      type: integer
                    name:
                      description: The server's name, which is the `SERVER` in `SERVER/TOOL`.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    url:
                      maxLength: 2000
                      pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                      type: string
                      description: The URL of a server that speaks Streamable HTTP, or the older SSE. Without it,
                        the entry stands for the ToolServer of this name, and takes no other field.
                  required:
                  - name
                  type: object
                maxItems: 50
                type: array
              agents:
                default: []
                description: The Agents and Swarms that the agent may call.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              agentSelector:
                properties:
                  matchLabels:
                    default: {}
                    description: Labels that a selected resource must all have.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    default: []
                    description: Conditions that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          minLength: 1
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          default: []
                          description: The values to compare the label with, for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: '`In` and `NotIn` need `values`, and the other operators take none.'
                        rule: (self.operator in ['In', 'NotIn']) == (size(self.values) > 0)
                    maxItems: 20
                    type: array
                type: object
                description: Selects more Agents and Swarms to call, by label. `{}` selects all of them.
              memory:
                properties:
                  space:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: The name of a shared memory space. Agents that name the same space share their
                      memories. By default, nothing is shared.
                  factSeconds:
                    maximum: 315360000
                    minimum: 1
                    type: integer
                    description: How long a fact is kept, in seconds. By default, facts do not expire.
                  episodes:
                    default: false
                    description: Whether each request and its outcome are remembered as an episode.
                    type: boolean
                  episodeSeconds:
                    default: 604800
                    description: How long an episode is kept, in seconds.
                    maximum: 315360000
                    minimum: 1
                    type: integer
                  recallTokens:
                    default: 0
                    description: How many tokens of relevant memories are added to the prompt of each request. Only
                      an agent without `code` may set this.
                    maximum: 100000
                    minimum: 0
                    type: integer
                type: object
                default: {}
                description: What the agent remembers, and with which agents it shares its memories.
              skills:
                default: []
                description: The things that the agent can do. They appear on its A2A card, and planners read them.
                items:
                  properties:
                    id:
                      description: The skill's name.
                      minLength: 1
                      type: string
                    description:
                      description: What the skill does. It is required, unless the skill has a `SKILL.md`, which
                        gives the default.
                      type: string
                    folder:
                      minLength: 1
                      type: string
                      description: The path from the manifest to a folder with a `SKILL.md`, which the agent's model
                        reads when it needs the skill.
                    configMap:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                      description: The name of a ConfigMap with the skill's files. `hivelet deploy` creates one
                        from `folder`.
                    examples:
                      default: []
                      description: Example requests for the skill. A swarm's router compares each request with them.
                      items:
                        type: string
                      type: array
                    direct:
                      default: false
                      description: If true, only the agent's own swarm sees the skill. The swarms above that swarm
                        do not.
                      type: boolean
                  required:
                  - id
                  type: object
                  x-kubernetes-validations:
                  - message: A skill needs a `description`, or a `folder` with a SKILL.md. Add one of them.
                    rule: has(self.folder) || has(self.configMap) || (has(self.description) && self.description
                      != '')
                type: array
              code:
                properties:
                  inline:
                    maxLength: 262144
                    type: string
                    description: The Python source itself. It must define a variable named `agent`.
                  module:
                    pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
                    type: string
                    description: The agent's location, as `MODULE:NAME`. The module is in the image, in `configMap`
                      or, on a laptop, beside the manifest.
                  configMap:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The name of a ConfigMap whose keys are Python files. `hivelet deploy` creates one.
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `inline`, `module`.
                  rule: '(has(self.inline) ? 1 : 0) + (has(self.module) ? 1 : 0) == 1'
                - message: '`configMap` needs `module`. Add that, or remove `configMap`.'
                  rule: '!has(self.configMap) || has(self.module)'
                description: The agent's Python code. Without code, the agent is a model in a tool loop.
              a2a:
                properties:
                  url:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The URL of an A2A server. Its card must be at `.well-known/agent-card.json` below
                      this URL.
                  port:
                    maximum: 65535
                    minimum: 1
                    type: integer
                    description: The port on which `image` serves A2A.
                  headers:
                    default: []
                    description: HTTP headers to send with every request.
                    items:
                      properties:
                        name:
                          description: The header's name.
                          maxLength: 100
                          pattern: ^[-A-Za-z0-9_]+$
                          type: string
                        value:
                          pattern: ^[ -~]*$
                          type: string
                          description: The header's value, if it is not secret.
                        secret:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: The Secret that holds the header's value.
                        prefix:
                          description: Text to put before the value, such as `Bearer `.
                          pattern: ^[ -~]*$
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: Give exactly one of `value`, `secret`.
                        rule: '(has(self.value) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1'
                    maxItems: 20
                    type: array
                  untrusted:
                    default: false
                    description: Whether the agent's results taint the task that reads them.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `url`, `port`.
                  rule: '(has(self.url) ? 1 : 0) + (has(self.port) ? 1 : 0) == 1'
                description: Declares an external agent, which is any server that speaks A2A. Use it instead of
                  `code`.
              events:
                properties:
                  publish:
                    default: []
                    description: The event types that the agent may publish, such as `order.*`.
                    items:
                      maxLength: 200
                      pattern: ^[-A-Za-z0-9_.:*]+$
                      type: string
                    maxItems: 100
                    type: array
                  subscribe:
                    default: []
                    description: The event types that the agent handles or may wait for.
                    items:
                      maxLength: 200
                      pattern: ^[-A-Za-z0-9_.:*]+$
                      type: string
                    maxItems: 100
                    type: array
                type: object
                default: {}
                description: The events that the agent may publish, and those that it subscribes to.
              webhooks:
                default: []
                description: The signed requests from other services that start the agent.
                items:
                  properties:
                    name:
                      description: 'The webhook''s name, which ends its URL: `/hooks/NAMESPACE/AGENT/NAME`.'
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    verify:
                      description: How the sender signs its requests.
                      enum:
                      - github
                      - slack
                      - standard
                      type: string
                    secret:
                      properties:
                        name:
                          description: The name of the Secret or ConfigMap, which must be in this namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The key that holds the value.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                      description: The Secret that holds the signing secret.
                  required:
                  - name
                  - verify
                  - secret
                  type: object
                maxItems: 20
                type: array
              image:
                minLength: 1
                type: string
                description: The container image. It must be built on Hivelet's runtime image, unless `a2a.port`
                  is set.
              env:
                default: []
                description: Environment variables for the agent's process.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                    value:
                      type: string
                      description: The variable's value. It is taken literally, so `$(NAME)` is not expanded.
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: Reads the value from a key of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, which must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key that holds the value.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: Reads the value from a key of a ConfigMap.
                      type: object
                      x-kubernetes-validations:
                      - message: Give exactly one of `secretKeyRef`, `configMapKeyRef`.
                        rule: '(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1'
                      description: Where to read the variable's value from.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: '`value` does not go with `valueFrom`. Remove one of them.'
                    rule: '!has(self.value) || !has(self.valueFrom)'
                maxItems: 200
                type: array
              resources:
                properties:
                  requests:
                    default: {}
                    description: The resources that the scheduler reserves for the container.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                  limits:
                    default: {}
                    description: The maximum resources that the container may use.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                type: object
                description: The resource requests and limits of the agent's container.
              podTemplate:
                properties:
                  metadata:
                    properties:
                      labels:
                        default: {}
                        description: Additional labels for the pod.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        default: {}
                        description: Additional annotations for the pod.
                        type: object
                        additionalProperties:
                          type: string
                    type: object
                    default: {}
                    description: Labels and annotations that are added to the pod.
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    properties:
                      serviceAccountName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: A ServiceAccount of this namespace, whose token the pod gets. The manifest's
                          author must have permission to create pods. Not for zombies.
                      runtimeClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: The RuntimeClass of a sandbox, such as gVisor or Kata.
                      nodeSelector:
                        type: object
                        description: The labels that the pod's node must have, as in a Pod.
                        additionalProperties:
                          type: string
                      affinity:
                        type: object
                        description: The pod's affinity rules, as in a Pod.
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: The pod's tolerations, as in a Pod.
                      topologySpreadConstraints:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: How the pods are spread over the cluster, as in a Pod.
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: The pod's PriorityClass. The `system-` classes are not allowed.
                      imagePullSecrets:
                        default: []
                        description: Secrets for pulling the image. The manifest's author must have permission to
                          read them.
                        items:
                          properties:
                            name:
                              description: The object's name. It must be in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      volumes:
                        default: []
                        description: Additional volumes for the pod.
                        items:
                          properties:
                            name:
                              description: The volume's name.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                  description: With `Memory`, the volume is kept in memory.
                                  enum:
                                  - Memory
                                sizeLimit:
                                  pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                  description: The maximum size of the volume.
                              type: object
                              description: A scratch folder.
                              x-kubernetes-preserve-unknown-fields: true
                            configMap:
                              properties:
                                name:
                                  description: The object's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A ConfigMap to mount. The manifest's author must have permission to read
                                it.
                              x-kubernetes-preserve-unknown-fields: true
                            secret:
                              properties:
                                secretName:
                                  description: The Secret's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - secretName
                              type: object
                              description: A Secret to mount. The manifest's author must have permission to read
                                it. Zombies cannot mount a Secret.
                              x-kubernetes-preserve-unknown-fields: true
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  description: The PersistentVolumeClaim's name. It must be in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                readOnly:
                                  type: boolean
                                  description: Whether the volume is attached read-only.
                              required:
                              - claimName
                              type: object
                              description: A claim to mount. The manifest's author must have permission to create
                                pods. Not for zombies.
                              x-kubernetes-preserve-unknown-fields: true
                            csi:
                              properties:
                                driver:
                                  description: The CSI driver, such as `secrets-store.csi.k8s.io`.
                                  minLength: 1
                                  type: string
                                readOnly:
                                  type: boolean
                                  description: Whether the volume is attached read-only.
                                fsType:
                                  type: string
                                  description: The type of the volume's file system.
                                volumeAttributes:
                                  type: object
                                  description: The driver's own settings.
                                  additionalProperties:
                                    type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      description: The object's name. It must be in this namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                                  description: A Secret for the driver. The manifest's author must have permission
                                    to read it.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - driver
                              type: object
                              description: A CSI volume. The manifest's author must have permission to create pods.
                                Not for zombies.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: Give exactly one of `emptyDir`, `configMap`, `secret`, `persistentVolumeClaim`,
                              `csi`.
                            rule: '(has(self.emptyDir) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret)
                              ? 1 : 0) + (has(self.persistentVolumeClaim) ? 1 : 0) + (has(self.csi) ? 1 : 0) ==
                              1'
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 50
                        type: array
                      containers:
                        default: []
                        description: Says where the pod's container mounts the `volumes`.
                        items:
                          properties:
                            name:
                              description: The name of the pod's only container.
                              type: string
                              enum:
                              - worker
                            volumeMounts:
                              default: []
                              description: Additional volume mounts for the container.
                              items:
                                properties:
                                  name:
                                    description: The name of an entry of `volumes`.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  mountPath:
                                    description: The path at which the volume is mounted.
                                    pattern: ^/
                                    type: string
                                  readOnly:
                                    type: boolean
                                    description: Whether the mount is read-only.
                                  subPath:
                                    type: string
                                    description: The path inside the volume to mount, instead of its root.
                                required:
                                - name
                                - mountPath
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 1
                        type: array
                    type: object
                    default: {}
                    description: Settings that are added to the pod's spec.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                description: Additional settings for the agent's pod.
                x-kubernetes-preserve-unknown-fields: true
              scaling:
                properties:
                  min:
                    default: 1
                    description: The minimum number of replicas. With 0, a task may have to wait for a pod to start.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  max:
                    maximum: 1000
                    minimum: 1
                    type: integer
                    description: The maximum number of replicas. The default is `min`, or 1 if `min` is 0.
                  idleSeconds:
                    default: 300
                    description: How long a replica is kept after it was last needed, in seconds.
                    maximum: 86400
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: '`min` is above `max`. Lower `min`, or raise `max`.'
                  rule: '!has(self.max) || self.min <= self.max'
                description: How many replicas the agent has in a cluster. The default is one.
              budget:
                properties:
                  tokens:
                    maximum: 1000000000000
                    minimum: 0
                    type: integer
                    description: The maximum number of tokens that model calls may use.
                  usd:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The maximum cost of model calls, in US dollars.
                  tasks:
                    maximum: 100000
                    minimum: 0
                    type: integer
                    description: The maximum number of tasks that may start below the task. The default for a run
                      is 200.
                  depth:
                    maximum: 32
                    minimum: 0
                    type: integer
                    description: The maximum number of levels of tasks below the task. The default for a run is
                      8.
                  seconds:
                    maximum: 2592000
                    minimum: 1
                    type: integer
                    description: The time limit, in seconds. Time spent waiting for a person or behind busy workers
                      does not count. The default for a run is 900.
                  turns:
                    maximum: 2000
                    minimum: 1
                    type: integer
                    description: The maximum number of model calls in one loop of a model and its tools. The default
                      is 100.
                type: object
                default: {}
                description: The limits for each of the agent's tasks, including all the tasks that it starts.
              suspend:
                default: false
                description: If true, the agent's tasks and pods are stopped, and new work is refused.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: '`a2a` does not go with `code`. Remove one of them.'
              rule: '!has(self.a2a) || !has(self.code)'
            - message: '`a2a` does not go with `scaling`. Remove one of them.'
              rule: '!has(self.a2a) || !has(self.scaling)'
            - message: '`a2a` does not go with `sandbox`. Remove one of them.'
              rule: '!has(self.a2a) || !has(self.sandbox)'
            - message: '`run_python` and `run_shell` need a sandbox. Add `sandbox: {}`.'
              rule: has(self.sandbox) || !has(self.tools) || !('run_python' in self.tools || 'run_shell' in self.tools)
            - message: '`a2a.port` needs `image`, and `a2a.url` does not go with it.'
              rule: '!has(self.a2a) || has(self.a2a.port) == has(self.image)'
            default: {}
            description: The desired state of the agent.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation that the operator last saw.
              conditions:
                items:
                  properties:
                    type:
                      description: 'The condition''s type: `Ready`, `Succeeded`, `Measured`, `Reconciling` or `Stalled`.'
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: A one-word code that says why the condition has this status.
                      type: string
                    message:
                      description: An explanation of the reason, with the fix if there is one.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation of the resource that the condition describes.
                      type: integer
                    lastTransitionTime:
                      description: The time when `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                description: The conditions that describe the resource's state.
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              replicas:
                type: string
                description: The available and the wanted replicas, as in `1/2`.
              version:
                type: string
                description: The id of the current version of the agent's code, packages, image and environment.
              oldTasks:
                type: integer
                description: The number of unfinished tasks that are on an old version.
              oldVersions:
                items:
                  properties:
                    version:
                      description: The version's id.
                      type: string
                    tasks:
                      description: The number of unfinished tasks on this version.
                      type: integer
                  required:
                  - version
                  - tasks
                  type: object
                type: array
                description: The old versions that are kept for unfinished tasks.
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        type: object
