# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: swarms.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: Swarm
    plural: swarms
    singular: swarm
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
    - name: Max-Zombies
      type: integer
      jsonPath: .spec.zombies.max
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Takes a goal, plans it, and does it with standing agents and throwaway zombies.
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
                description: What the swarm does, for its card and for planners.
                type: string
              instructions:
                description: Guidance for its orchestrator and planner.
                type: string
              agents:
                default: []
                description: 'Its standing members: Agents, or other Swarms.'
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
                description: Adds members by label. `{}` selects all.
              suggestions:
                default: []
                description: What a person might ask first, for its card.
                items:
                  type: string
                maxItems: 20
                type: array
              icon:
                maxLength: 2000
                pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                type: string
                description: The address of an image, for its card.
              orchestrator:
                properties:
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
                    description: Chooses a member where examples do not, and sums up a plan that ends in several
                      tasks.
                  tools:
                    default: []
                    description: With `recommend`, it answers questions about which model or agent to use.
                    items:
                      type: string
                      enum:
                      - recommend
                    maxItems: 1
                    type: array
                type: object
                default: {}
                description: Routes requests, and carries out plans.
              planner:
                properties:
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
                    description: Writes the plans.
                  agent:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: An Agent that plans in place of the built-in planner.
                type: object
                x-kubernetes-validations:
                - message: '`model` does not go with `agent`. Remove one of them.'
                  rule: '!has(self.model) || !has(self.agent)'
                default: {}
                description: Turns a goal into a plan.
              zombies:
                properties:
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
                    description: How their models are chosen. A task adds its own needs.
                  tools:
                    default: []
                    description: The tools that a plan may give to a zombie.
                    items:
                      maxLength: 200
                      pattern: ^(read_file|write_file|list_files|run_python|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                      type: string
                    maxItems: 100
                    type: array
                  mcpServers:
                    default: []
                    description: Where the remote ones are.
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
                    type: object
                    default: {}
                    description: For the tools `remember`, `recall` and `forget`.
                  warm:
                    default: 0
                    description: Idle zombies to keep ready.
                    minimum: 0
                    type: integer
                  max:
                    default: 8
                    description: The most zombies at one time.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  image:
                    minLength: 1
                    type: string
                    description: An image built on the runtime image.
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
                    description: Each zombie's requests and limits.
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
                    description: Additions to each zombie's pod.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - message: '`warm` is above `max`. Lower `warm`, or raise `max`.'
                  rule: self.warm <= self.max
                description: Its throwaway agents. Left out, it spawns none.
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
                description: Limits for each run.
              approval:
                default: risky
                description: Which plans wait for a yes.
                enum:
                - never
                - risky
                - always
                type: string
              suspend:
                default: false
                description: Stops its runs and its pods, and refuses new work.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: Nobody could do this swarm's work. Give it `agents`, `agentSelector` or `zombies`.
              rule: size(self.agents) > 0 || has(self.agentSelector) || has(self.zombies)
            description: The swarm as it should be.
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
            type: object
            description: What the operator last saw.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
