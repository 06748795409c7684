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
    - name: Tokens
      type: integer
      jsonPath: .status.usage.tokens
    - name: USD
      type: number
      jsonPath: .status.usage.usd
    - name: Next
      type: string
      jsonPath: .status.nextScheduleTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A Run is one request to an Agent or a Swarm. Deleting the Run cancels the request.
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
                description: The Swarm that receives the request.
              agent:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                description: The Agent that receives the request.
              goal:
                type: string
                description: The request as text. The task receives it as the `text` field of its input.
              input:
                type: object
                description: The task's input. A plan refers to it as `$input`.
                x-kubernetes-preserve-unknown-fields: true
              files:
                default: []
                description: Files for every task of the run.
                items:
                  properties:
                    configMap:
                      description: The name of a ConfigMap. Each of its keys becomes a file in `inputs/`.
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
                      description: The task's name, which must be unique in the plan.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9_][-A-Za-z0-9_]*$
                      type: string
                    tool:
                      maxLength: 200
                      pattern: ^(read_file|write_file|edit_file|list_files|run_python|run_shell|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
                      type: string
                      description: A tool that a zombie runs directly, without a model.
                    arguments:
                      type: object
                      description: The arguments of `tool`.
                      x-kubernetes-preserve-unknown-fields: true
                    instruction:
                      minLength: 1
                      type: string
                      description: The work as text, for a zombie with a model or for `agent`.
                    tools:
                      items:
                        maxLength: 200
                        pattern: ^(read_file|write_file|edit_file|list_files|run_python|run_shell|recommend|remember|recall|forget|memory_get|memory_set|[-a-z0-9]+/([-A-Za-z0-9_.]+\*?|\*))$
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
                          description: Following instructions.
                      type: object
                      description: The minimum score that the zombie's model needs in each dimension, from 0 to
                        1.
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
                    output:
                      type: object
                      description: A JSON Schema that the zombie's result must match.
                      x-kubernetes-preserve-unknown-fields: true
                    check:
                      maxLength: 100000
                      minLength: 1
                      type: string
                      description: Python code that must run without an error for the zombie's result to count.
                        It finds the result in the variable `result`.
                    agent:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      description: The member of the swarm that runs the task.
                    input:
                      type: object
                      description: The input for `agent`. The default is the run's input.
                      x-kubernetes-preserve-unknown-fields: true
                    dependsOn:
                      default: []
                      description: The ids of tasks to wait for, in addition to the tasks that this one refers to.
                      items:
                        maxLength: 63
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_]*$
                        type: string
                      type: array
                    forEach:
                      description: A list, or a reference to a list. The task runs once for each element, which
                        it refers to as `$item`.
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      maximum: 20
                      minimum: 0
                      type: integer
                      description: How often the task, or each item of `forEach`, is tried again after a failure
                        that may be temporary. The default is 0.
                    onError:
                      enum:
                      - fail
                      - continue
                      type: string
                      description: 'With `continue`, the result of a failed task or item is `{error: {reason, message}}`,
                        and the plan goes on. The default is `fail`.'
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
                  - message: '`check` does not go with `agent`. Remove one of them.'
                    rule: '!has(self.check) || !has(self.agent)'
                  - message: '`tools` needs `instruction`. Add that, or remove `tools`.'
                    rule: '!has(self.tools) || has(self.instruction)'
                  - message: '`requires` needs `instruction`. Add that, or remove `requires`.'
                    rule: '!has(self.requires) || has(self.instruction)'
                  - message: '`weights` needs `instruction`. Add that, or remove `weights`.'
                    rule: '!has(self.weights) || has(self.instruction)'
                  - message: '`output` needs `instruction`. Add that, or remove `output`.'
                    rule: '!has(self.output) || has(self.instruction)'
                  - message: '`check` needs `instruction`. Add that, or remove `check`.'
                    rule: '!has(self.check) || has(self.instruction)'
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
                description: The tasks for the Swarm to run. Without a plan, the Swarm routes the request or asks
                  its planner.
              schedule:
                properties:
                  cron:
                    description: When to run, as five cron fields such as `0 2 * * *`, or as a word such as `@daily`.
                    maxLength: 200
                    type: string
                  timeZone:
                    default: UTC
                    description: The IANA time zone in which `cron` is read, such as `Europe/Paris`.
                    maxLength: 100
                    type: string
                  overlap:
                    default: skip
                    description: What happens to a new scheduled run if an earlier one has not finished.
                    enum:
                    - skip
                    - allow
                    - replace
                    type: string
                  history:
                    default: 5
                    description: How many finished scheduled runs are kept.
                    maximum: 100
                    minimum: 1
                    type: integer
                  notify:
                    properties:
                      url:
                        description: The URL that receives a signed POST for each scheduled run that fails.
                        maxLength: 2000
                        pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                        type: string
                    required:
                    - url
                    type: object
                    description: A webhook to notify when a scheduled run fails.
                required:
                - cron
                type: object
                description: Makes this Run a template, from which the operator creates a separate Run each time
                  that the schedule is due.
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
              taskId:
                type: string
                description: The id of the run, which is also its A2A task id. `GetTask` returns the whole result
                  and the files.
              result:
                description: The result. If it is too large, or has a number that Kubernetes would round, this is
                  only the start of its text.
                x-kubernetes-preserve-unknown-fields: true
              truncated:
                type: boolean
                description: Whether `result`, `artifacts` or `tasks` was cut short.
              artifacts:
                items:
                  properties:
                    name:
                      description: The file's path.
                      type: string
                    size:
                      description: The file's size, in bytes.
                      type: integer
                    sha256:
                      description: The SHA-256 digest of the file's content.
                      type: string
                  required:
                  - name
                  - size
                  - sha256
                  type: object
                type: array
                description: The files that the run returned.
              tasks:
                items:
                  properties:
                    name:
                      description: The task's id in the plan, or else the name of its agent.
                      type: string
                    state:
                      description: The task's state, such as `completed`.
                      type: string
                    agent:
                      description: The agent that runs the task.
                      type: string
                    model:
                      type: string
                      description: The CapabilityProfile of the task's last model call.
                    choice:
                      properties:
                        ranking:
                          description: The models that the task may use, with the best fit first.
                          items:
                            properties:
                              profile:
                                description: The name of the model's CapabilityProfile.
                                type: string
                              score:
                                default: 1
                                description: How well the model fits the requirements, from 0 to 1.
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
                                    description: Following instructions.
                                type: object
                                default: {}
                                description: How far the model is known to fall short in each dimension. Hivelet
                                  reinforces it in these dimensions.
                              answerChecks:
                                items:
                                  enum:
                                  - source
                                  - agreement
                                  type: string
                                type: array
                                description: The checks that the model's answers must pass, or else a stronger model
                                  is asked.
                            required:
                            - profile
                            type: object
                          type: array
                        reason:
                          description: Why the first model was selected and, if another model answered, why that
                            happened.
                          type: string
                      required:
                      - ranking
                      - reason
                      type: object
                      description: The task's last selection of a model, if it made one.
                    notes:
                      items:
                        type: string
                      type: array
                      description: What the task had to do without, such as a server's tools or the start of a long
                        conversation.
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
                    description: The number of input and output tokens.
                    type: integer
                  usd:
                    default: 0
                    description: The cost of those tokens in US dollars, as far as it is known.
                    type: number
                type: object
                description: The tokens and money that the run's model calls used.
              timetable:
                type: string
                description: The `cron` and `timeZone` from which `nextScheduleTime` was computed.
              lastScheduleTime:
                type: string
                description: The last time that the schedule was due, whether its run was started or skipped.
              nextScheduleTime:
                type: string
                description: The next time that the schedule is due.
              notified:
                items:
                  type: string
                type: array
                description: The failed scheduled runs that have been reported to the webhook.
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
