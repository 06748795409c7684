# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: Run
    plural: runs
    singular: run
    categories:
    - hivelet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Succeeded
      type: string
      jsonPath: .status.conditions[?(@.type=="Succeeded")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
    - name: Swarm
      type: string
      jsonPath: .spec.swarm
    - name: Agent
      type: string
      jsonPath: .spec.agent
    - name: Next
      type: string
      jsonPath: .status.nextScheduleTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: One request to an Agent or a Swarm. Deleting it cancels it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              swarm:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                description: The Swarm that does it.
              agent:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                description: The Agent that does it.
              goal:
                type: string
                description: What to do. It becomes `text` in the input.
              input:
                type: object
                description: Data for the task, and for `$input`.
                x-kubernetes-preserve-unknown-fields: true
              files:
                default: []
                description: Files for every task of the run.
                items:
                  properties:
                    configMap:
                      description: A ConfigMap. Each key becomes a file in `inputs/`.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - configMap
                  type: object
                type: array
              plan:
                items:
                  properties:
                    id:
                      description: Its name within the plan.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9_][-A-Za-z0-9_]*$
                      type: string
                    tool:
                      maxLength: 200
                      pattern: ^(read_file|write_file|list_files|run_python|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                      type: string
                      description: A tool for a zombie to run, with no model.
                    arguments:
                      type: object
                      description: The arguments of `tool`.
                      x-kubernetes-preserve-unknown-fields: true
                    instruction:
                      minLength: 1
                      type: string
                      description: Work in words, for a zombie with a model or for `agent`.
                    tools:
                      items:
                        maxLength: 200
                        pattern: ^(read_file|write_file|list_files|run_python|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                        type: string
                      type: array
                      description: The tools that the zombie's model may use.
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
                      description: The least that the zombie's model needs, from 0 to 1.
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
                    output:
                      type: object
                      description: A JSON Schema. The zombie's result is data that fits it.
                      x-kubernetes-preserve-unknown-fields: true
                    agent:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      description: The standing member that does it.
                    input:
                      type: object
                      description: The input of `agent`. The default is the run's.
                      x-kubernetes-preserve-unknown-fields: true
                    dependsOn:
                      default: []
                      description: Tasks to wait for, besides those that it refers to.
                      items:
                        maxLength: 63
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_]*$
                        type: string
                      type: array
                    forEach:
                      description: 'A list, or a reference to one: a task for each `$item`.'
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  type: object
                  x-kubernetes-validations:
                  - message: 'Say what the task does: give `tool`, `instruction` or `agent`.'
                    rule: has(self.tool) || has(self.instruction) || has(self.agent)
                  - message: '`tool` does not go with `instruction`. Remove one of them.'
                    rule: '!has(self.tool) || !has(self.instruction)'
                  - message: '`tool` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.tool) || !has(self.agent)'
                  - message: '`tools` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.tools) || !has(self.agent)'
                  - message: '`requires` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.requires) || !has(self.agent)'
                  - message: '`weights` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.weights) || !has(self.agent)'
                  - message: '`output` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.output) || !has(self.agent)'
                  - message: '`tools` needs `instruction`. Add that, or remove `tools`.'
                    rule: '!has(self.tools) || has(self.instruction)'
                  - message: '`requires` needs `instruction`. Add that, or remove `requires`.'
                    rule: '!has(self.requires) || has(self.instruction)'
                  - message: '`weights` needs `instruction`. Add that, or remove `weights`.'
                    rule: '!has(self.weights) || has(self.instruction)'
                  - message: '`output` needs `instruction`. Add that, or remove `output`.'
                    rule: '!has(self.output) || has(self.instruction)'
                  - message: '`arguments` needs `tool`. Add that, or remove `arguments`.'
                    rule: '!has(self.arguments) || has(self.tool)'
                  - message: '`input` needs `agent`. Add that, or remove `input`.'
                    rule: '!has(self.input) || has(self.agent)'
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
                description: The tasks to run. Without it the planner writes them.
              schedule:
                properties:
                  cron:
                    description: Five fields, such as `0 2 * * *`, or a word such as `@daily`.
                    maxLength: 200
                    type: string
                  timeZone:
                    default: UTC
                    description: An IANA name, such as `Europe/Paris`.
                    maxLength: 100
                    type: string
                  overlap:
                    default: skip
                    description: What a firing does while an earlier one is unfinished.
                    enum:
                    - skip
                    - allow
                    - replace
                    type: string
                  history:
                    default: 5
                    description: How many finished firings are kept.
                    maximum: 100
                    minimum: 1
                    type: integer
                  notify:
                    properties:
                      url:
                        description: Gets a signed POST for each firing that fails.
                        maxLength: 2000
                        pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                        type: string
                    required:
                    - url
                    type: object
                    description: Whom to tell of a failure.
                required:
                - cron
                type: object
                description: With it, each firing is a Run of its own.
            type: object
            x-kubernetes-validations:
            - message: Give exactly one of `swarm`, `agent`.
              rule: '(has(self.swarm) ? 1 : 0) + (has(self.agent) ? 1 : 0) == 1'
            - message: '`plan` needs `swarm`. Add that, or remove `plan`.'
              rule: '!has(self.plan) || has(self.swarm)'
            - message: A Run's spec is immutable. Create another Run.
              rule: self == oldSelf || (has(self.schedule) && has(oldSelf.schedule))
            description: The request. It cannot be changed, unless it has a schedule.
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
              taskId:
                type: string
                description: The A2A task's id. `GetTask` gives the whole result and files.
              result:
                description: The result, or the start of its text if it is too large or would be rounded.
                x-kubernetes-preserve-unknown-fields: true
              truncated:
                type: boolean
                description: Whether `result`, `artifacts` or `tasks` was cut.
              artifacts:
                items:
                  properties:
                    name:
                      description: Its path.
                      type: string
                    size:
                      description: Its length in bytes.
                      type: integer
                    sha256:
                      description: The digest of its content.
                      type: string
                  required:
                  - name
                  - size
                  - sha256
                  type: object
                type: array
                description: The files that came back.
              tasks:
                items:
                  properties:
                    name:
                      description: Its id in the plan, or its agent's name.
                      type: string
                    state:
                      description: How far it is.
                      type: string
                    agent:
                      description: Who does it.
                      type: string
                    model:
                      type: string
                      description: The profile of its last model call.
                    choice:
                      properties:
                        ranking:
                          description: The models that it may use, the best fit first.
                          items:
                            properties:
                              profile:
                                description: Its CapabilityProfile.
                                type: string
                              score:
                                default: 1
                                description: How well it fits, from 0 to 1.
                                type: number
                              gaps:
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
                                default: {}
                                description: By how much it is known to fall short. These are reinforced.
                            required:
                            - profile
                            type: object
                          type: array
                        reason:
                          description: Why the first, and why any other answered.
                          type: string
                      required:
                      - ranking
                      - reason
                      type: object
                      description: Its last choice of model, where there was one.
                    notes:
                      items:
                        type: string
                      type: array
                      description: What it went without, such as a server's tools or the start of a long conversation.
                  required:
                  - name
                  - state
                  - agent
                  type: object
                type: array
                description: The run's tasks.
              usage:
                properties:
                  tokens:
                    default: 0
                    description: Input and output tokens.
                    type: integer
                  usd:
                    default: 0
                    description: Their price, as far as it is known.
                    type: number
                type: object
                description: What its model calls used.
              timetable:
                type: string
                description: The `cron` and `timeZone` that `nextScheduleTime` is from.
              lastScheduleTime:
                type: string
                description: The last time that was due, fired or skipped.
              nextScheduleTime:
                type: string
                description: The next.
              notified:
                items:
                  type: string
                type: array
                description: The failed firings of which the webhook has heard.
            type: object
            description: What the operator last saw.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
