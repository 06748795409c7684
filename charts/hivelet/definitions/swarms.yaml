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
    - name: Members
      type: integer
      jsonPath: .status.memberCount
    - name: Max zombies
      type: integer
      jsonPath: .spec.zombies.max
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A Swarm takes a goal, plans it, and gets it done by long-running members and throwaway zombies.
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
                description: What the swarm does. It appears on the swarm's A2A card, and planners read it.
                type: string
              instructions:
                description: Instructions for the models of the orchestrator and the planner.
                type: string
              agents:
                default: []
                description: The swarm's members, which are Agents or other Swarms.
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
                description: Selects more members by label. `{}` selects every other Agent and Swarm in the namespace.
              suggestions:
                default: []
                description: Things that a person might ask first. They appear on the swarm's A2A card.
                items:
                  type: string
                maxItems: 20
                type: array
              icon:
                maxLength: 2000
                pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                type: string
                description: The URL of an image for the swarm's A2A card.
              orchestrator:
                properties:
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
                        description: How much each dimension counts. By default, a weight equals the dimension's
                          requirement.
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
                        description: Whether a model that was selected by `requires` has its answers checked, so
                          that a stronger model is asked if one looks wrong. The default is true.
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
                    description: The model that chooses a member when the examples do not decide, and that sums
                      up a plan which ends in several tasks.
                  tools:
                    default: []
                    description: With `recommend`, the orchestrator answers questions about which model or agent
                      to use.
                    items:
                      type: string
                      enum:
                      - recommend
                    maxItems: 1
                    type: array
                type: object
                default: {}
                description: Settings for the orchestrator, which routes requests and carries out plans.
              planner:
                properties:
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
                        description: How much each dimension counts. By default, a weight equals the dimension's
                          requirement.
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
                        description: Whether a model that was selected by `requires` has its answers checked, so
                          that a stronger model is asked if one looks wrong. The default is true.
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
                    description: The model that writes the plans.
                  agent:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: An Agent that writes the plans instead of the built-in planner.
                  rounds:
                    maximum: 20
                    minimum: 1
                    type: integer
                    description: How often the planner may plan for one goal. After the first round, it sees the
                      results so far and may add tasks. The default is 3, or 1 with `agent`.
                type: object
                x-kubernetes-validations:
                - message: '`model` does not go with `agent`. Remove one of them.'
                  rule: '!has(self.model) || !has(self.agent)'
                default: {}
                description: Settings for the planner, which turns a goal into a plan.
              zombies:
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
                        description: How much each dimension counts. By default, a weight equals the dimension's
                          requirement.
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
                        description: Whether a model that was selected by `requires` has its answers checked, so
                          that a stronger model is asked if one looks wrong. The default is true.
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
                    description: How the zombies' models are selected. A task in a plan can add its own requirements.
                  tools:
                    default: []
                    description: The tools that a plan may give to a zombie.
                    items:
                      maxLength: 200
                      pattern: ^(read_file|write_file|edit_file|list_files|run_python|run_shell|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                      type: string
                    maxItems: 100
                    type: array
                  mcpServers:
                    default: []
                    description: The MCP servers that provide the zombies' remote tools.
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
                          description: The server's tools that change nothing. Hivelet ignores the server's own
                            hints about this.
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
                          description: The URL of a server that speaks Streamable HTTP, or the older SSE. Without
                            it, the entry stands for the ToolServer of this name, and takes no other field.
                      required:
                      - name
                      type: object
                    maxItems: 50
                    type: array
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
                    type: object
                    default: {}
                    description: The memory settings for the tools `remember`, `recall` and `forget`.
                  warm:
                    default: 0
                    description: The number of idle zombies to keep ready.
                    minimum: 0
                    type: integer
                  max:
                    default: 8
                    description: The maximum number of zombies at one time.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  image:
                    minLength: 1
                    type: string
                    description: The zombies' container image. It must be built on Hivelet's runtime image.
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
                    description: The resource requests and limits of each zombie's container.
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
                    description: Additional settings for each zombie's pod.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - message: '`warm` is above `max`. Lower `warm`, or raise `max`.'
                  rule: self.warm <= self.max
                description: Settings for the swarm's zombies, which are throwaway pods. Without this field, the
                  swarm starts none.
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
                description: The resource requests and limits of each of the orchestrator, the planner and the builder.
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
                description: The limits for each of the swarm's runs.
              approval:
                default: risky
                description: Which plans wait for a person's approval before they start.
                enum:
                - never
                - risky
                - always
                type: string
              suspend:
                default: false
                description: If true, the swarm's runs and pods are stopped, and new work is refused.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: Nobody could do this swarm's work. Give it `agents`, `agentSelector` or `zombies`.
              rule: size(self.agents) > 0 || has(self.agentSelector) || has(self.zombies)
            description: The desired state of the swarm.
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
              members:
                items:
                  type: string
                type: array
                description: The members that exist, whether named or selected.
              memberCount:
                type: integer
                description: The number of `members`.
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
