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
        description: 'A standing agent: your Python, or a model in a tool loop.'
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
              description:
                description: What the agent does, for its card and for planners.
                type: string
              instructions:
                description: The system prompt of its model calls.
                type: string
              model:
                properties:
                  profile:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: One CapabilityProfile of this namespace, and no other.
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
                        description: Keeping to what it was told.
                    type: object
                    description: The least that the work needs, from 0 to 1 by dimension.
                  weights:
                    properties:
                      codeGeneration:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      toolUsage:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      reasoning:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      planning:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      structuredOutput:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      contextSpan:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                      instructionFollowing:
                        maximum: 1000000000000
                        minimum: 0
                        type: number
                        description: Its weight.
                    type: object
                    description: How much each dimension counts. The default is its need.
                  prefer:
                    enum:
                    - cheapest
                    - fastest
                    - value
                    type: string
                    description: What decides among equal scores. The default is `cheapest`.
                  maxUsdPerCall:
                    minimum: 0
                    type: number
                    description: Leaves out models whose typical call costs more.
                  maxSecondsPerCall:
                    exclusiveMinimum: true
                    type: number
                    description: Leaves out models whose calls take longer.
                    minimum: 0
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
                description: Its model, or what it needs of one. The default is the best.
              tools:
                default: []
                description: 'The tools that it may use: built-in, `SERVER/TOOL` or `SERVER/*`.'
                items:
                  maxLength: 200
                  pattern: ^(read_file|write_file|list_files|run_python|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-validations:
                - message: '`run_python` is for zombies alone. List a Swarm that has it under `agents`, and call
                    that.'
                  rule: '!(''run_python'' in self)'
              mcpServers:
                default: []
                description: Where its remote tools are.
                items:
                  properties:
                    name:
                      description: The `SERVER` in `SERVER/TOOL`.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    url:
                      description: Its Streamable HTTP endpoint.
                      maxLength: 2000
                      pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                      type: string
                    headers:
                      default: []
                      description: Sent with every request.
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
                            description: Its value, if that is no secret.
                          secret:
                            properties:
                              name:
                                description: The object's name, in this namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              key:
                                description: The key within it.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: The Secret that holds its value.
                          prefix:
                            description: Goes before the value, such as `Bearer `.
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
                      description: Its tools that change nothing. Its own hints are ignored.
                      items:
                        maxLength: 128
                        pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                        type: string
                      type: array
                    idempotent:
                      default: []
                      description: Its tools that may run again after a crash.
                      items:
                        maxLength: 128
                        pattern: ^([-A-Za-z0-9_.]+\*?|\*)$
                        type: string
                      type: array
                    untrusted:
                      default: false
                      description: '`true`, or a list of its tools: what they return taints the task that reads
                        it.'
                      x-kubernetes-preserve-unknown-fields: true
                    timeoutSeconds:
                      default: 300
                      description: How long one call may take.
                      maximum: 3600
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - url
                  type: object
                maxItems: 50
                type: array
              agents:
                default: []
                description: The Agents and Swarms that it may call.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              agentSelector:
                properties:
                  matchLabels:
                    default: {}
                    description: Labels that must all be there.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    default: []
                    description: Conditions that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          minLength: 1
                          type: string
                        operator:
                          description: What must hold of it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          default: []
                          description: For `In` and `NotIn`.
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
                description: Adds to `agents`, by label. `{}` selects all.
              memory:
                properties:
                  space:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: Those that name one space share their memories. By default none do.
                  factSeconds:
                    maximum: 315360000
                    minimum: 1
                    type: integer
                    description: How long a fact is kept. The default is for good.
                  episodes:
                    default: false
                    description: Whether each request, and what came of it, is noted.
                    type: boolean
                  episodeSeconds:
                    default: 604800
                    description: How long an episode is kept.
                    maximum: 315360000
                    minimum: 1
                    type: integer
                  recallTokens:
                    default: 0
                    description: 'With no `code`: how much of what fits a request is put in the prompt.'
                    maximum: 100000
                    minimum: 0
                    type: integer
                type: object
                default: {}
                description: What it remembers, and with whom it shares that.
              skills:
                default: []
                description: What its card offers, and what planners are told.
                items:
                  properties:
                    id:
                      description: The skill's name.
                      minLength: 1
                      type: string
                    description:
                      description: What it does.
                      minLength: 1
                      type: string
                    examples:
                      default: []
                      description: Requests that it serves. A swarm routes by them.
                      items:
                        type: string
                      type: array
                    direct:
                      default: false
                      description: Whether it is kept from the swarms above the agent's own.
                      type: boolean
                  required:
                  - id
                  - description
                  type: object
                type: array
              code:
                properties:
                  inline:
                    maxLength: 262144
                    type: string
                    description: Python that defines `agent`.
                  module:
                    pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
                    type: string
                    description: '`MODULE:NAME`, found in the image, in `configMap` or, locally, beside the manifest.'
                  configMap:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A ConfigMap whose keys are Python files. `hivelet deploy` makes one.
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `inline`, `module`.
                  rule: '(has(self.inline) ? 1 : 0) + (has(self.module) ? 1 : 0) == 1'
                - message: '`configMap` needs `module`. Add that, or remove `configMap`.'
                  rule: '!has(self.configMap) || has(self.module)'
                description: Its Python. Without it, the agent is a model in a tool loop.
              a2a:
                properties:
                  url:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: Where it runs. Its card is under `.well-known/agent-card.json` there.
                  port:
                    maximum: 65535
                    minimum: 1
                    type: integer
                    description: The port on which `image` serves A2A.
                  headers:
                    default: []
                    description: Sent with every request.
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
                          description: Its value, if that is no secret.
                        secret:
                          properties:
                            name:
                              description: The object's name, in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: The Secret that holds its value.
                        prefix:
                          description: Goes before the value, such as `Bearer `.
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
                    description: Whether its results taint the task that reads them.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of `url`, `port`.
                  rule: '(has(self.url) ? 1 : 0) + (has(self.port) ? 1 : 0) == 1'
                description: An agent on any other framework, in place of `code`.
              events:
                properties:
                  publish:
                    default: []
                    description: The types that it may publish, such as `order.*`.
                    items:
                      maxLength: 200
                      pattern: ^[-A-Za-z0-9_.:*]+$
                      type: string
                    maxItems: 100
                    type: array
                  subscribe:
                    default: []
                    description: Those that it handles, or may wait for.
                    items:
                      maxLength: 200
                      pattern: ^[-A-Za-z0-9_.:*]+$
                      type: string
                    maxItems: 100
                    type: array
                type: object
                default: {}
                description: The events that it may publish and hear.
              image:
                minLength: 1
                type: string
                description: An image built on the runtime image or, with `a2a.port`, any image.
              env:
                default: []
                description: Variables for its process.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                    value:
                      type: string
                      description: Its value, taken literally.
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The object's name, in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The object's name, in this namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            key:
                              description: The key within it.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: A key of a ConfigMap.
                      type: object
                      x-kubernetes-validations:
                      - message: Give exactly one of `secretKeyRef`, `configMapKeyRef`.
                        rule: '(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1'
                      description: Where to read its value.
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
                    description: What the scheduler sets aside.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                  limits:
                    default: {}
                    description: What the container may use at most.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                type: object
                description: Its container's requests and limits.
              podTemplate:
                properties:
                  metadata:
                    properties:
                      labels:
                        default: {}
                        description: Further labels.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        default: {}
                        description: Further annotations.
                        type: object
                        additionalProperties:
                          type: string
                    type: object
                    default: {}
                    description: Added to the pod's own.
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    properties:
                      runtimeClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: A sandbox, such as gVisor or Kata.
                      nodeSelector:
                        type: object
                        description: As in a Pod.
                        additionalProperties:
                          type: string
                      affinity:
                        type: object
                        description: As in a Pod.
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: As in a Pod.
                      topologySpreadConstraints:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        description: As in a Pod.
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: As in a Pod, less the `system-` classes.
                      imagePullSecrets:
                        default: []
                        description: Secrets that the author may read.
                        items:
                          properties:
                            name:
                              description: Its name, in this namespace.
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
                        description: Further volumes.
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
                                  description: Keeps it in memory.
                                  enum:
                                  - Memory
                                sizeLimit:
                                  pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                  description: The most that it may hold.
                              type: object
                              description: A scratch folder.
                              x-kubernetes-preserve-unknown-fields: true
                            configMap:
                              properties:
                                name:
                                  description: Its name, in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A ConfigMap that the author may read.
                              x-kubernetes-preserve-unknown-fields: true
                            secret:
                              properties:
                                secretName:
                                  description: Its name, in this namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - secretName
                              type: object
                              description: A Secret that the author may read. Not for zombies.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: Give exactly one of `emptyDir`, `configMap`, `secret`.
                            rule: '(has(self.emptyDir) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret)
                              ? 1 : 0) == 1'
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 50
                        type: array
                      containers:
                        default: []
                        description: Where to mount them.
                        items:
                          properties:
                            name:
                              description: The pod's one container.
                              type: string
                              enum:
                              - worker
                            volumeMounts:
                              default: []
                              description: Its further mounts.
                              items:
                                properties:
                                  name:
                                    description: One of `volumes`.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  mountPath:
                                    description: Where it appears.
                                    pattern: ^/
                                    type: string
                                  readOnly:
                                    type: boolean
                                    description: Whether it cannot be written.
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
                    description: Added to the pod's own.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                description: Additions to its pod.
                x-kubernetes-preserve-unknown-fields: true
              scaling:
                properties:
                  min:
                    default: 1
                    description: The fewest replicas. With 0, a task waits for a pod to start.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  max:
                    maximum: 1000
                    minimum: 1
                    type: integer
                    description: The most. The default is `min`, or 1.
                  idleSeconds:
                    default: 300
                    description: How long a replica outlasts the need for it.
                    maximum: 86400
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: '`min` is above `max`. Lower `min`, or raise `max`.'
                  rule: '!has(self.max) || self.min <= self.max'
                description: Its replicas in a cluster. The default is one.
              budget:
                properties:
                  tokens:
                    maximum: 1000000000000
                    minimum: 0
                    type: integer
                    description: The most tokens that its model calls may use.
                  usd:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The most that its model calls may cost.
                  tasks:
                    maximum: 100000
                    minimum: 0
                    type: integer
                    description: The most tasks that may start below this one. A run gets 200.
                  depth:
                    maximum: 32
                    minimum: 0
                    type: integer
                    description: The most levels of tasks below this one. A run gets 8.
                  seconds:
                    maximum: 2592000
                    minimum: 1
                    type: integer
                    description: The time to finish in, less the wait for a person or behind busy workers. A run
                      gets 900.
                type: object
                default: {}
                description: Limits for each of its tasks, with all that it starts.
              suspend:
                default: false
                description: Stops its tasks and its pod, and refuses new work.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: '`a2a` does not go with `code`. Remove one of them.'
              rule: '!has(self.a2a) || !has(self.code)'
            - message: '`a2a` does not go with `scaling`. Remove one of them.'
              rule: '!has(self.a2a) || !has(self.scaling)'
            - message: '`a2a.port` needs `image`, and `a2a.url` does not go with it.'
              rule: '!has(self.a2a) || has(self.a2a.port) == has(self.image)'
            default: {}
            description: The agent as it should be.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation that the operator last saw.
              conditions:
                items:
                  properties:
                    type:
                      description: '`Ready`, `Succeeded`, `Measured`, `Reconciling` or `Stalled`.'
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation that the condition is about.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                description: The object's state.
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              version:
                type: string
                description: The id of its present code, image and variables.
              oldTasks:
                type: integer
                description: The unfinished tasks that are on an old version.
              oldVersions:
                items:
                  properties:
                    version:
                      description: The version's id.
                      type: string
                    tasks:
                      description: The unfinished tasks that are on it.
                      type: integer
                  required:
                  - version
                  - tasks
                  type: object
                type: array
                description: The versions that are kept for those.
            type: object
            description: What the operator last saw.
            default:
              observedGeneration: -1
        type: object
