# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guardianpolicies.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: GuardianPolicy
    plural: guardianpolicies
    singular: guardianpolicy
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
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Rules for its namespace or, in the platform's own, for every namespace.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              rules:
                default: []
                description: They only restrict, so their order does not matter.
                items:
                  properties:
                    name:
                      description: Its name in errors and in the audit log.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    actions:
                      description: What it is about.
                      items:
                        enum:
                        - admit
                        - run
                        - plan
                        - spawn
                        - call
                        - model
                        - tool
                        - publish
                        type: string
                      maxItems: 8
                      minItems: 1
                      type: array
                    agents:
                      default: []
                      description: The Agents and Swarms, or `SWARM/ROLE`, whose actions it binds. The default is
                        all.
                      items:
                        maxLength: 80
                        pattern: ^[-a-z0-9]+(/(orchestrator|planner|zombie))?$
                        type: string
                      type: array
                    when:
                      maxLength: 4000
                      minLength: 1
                      type: string
                      description: A CEL condition. The default is always.
                    effect:
                      description: '`audit` allows the action, and marks its record.'
                      enum:
                      - deny
                      - ask
                      - audit
                      type: string
                    approval:
                      properties:
                        groups:
                          default: []
                          description: The approver must be in one of these. The default is any approver.
                          items:
                            type: string
                          type: array
                        expiresSeconds:
                          default: 86400
                          description: After this long, the answer is no.
                          maximum: 2592000
                          minimum: 1
                          type: integer
                        allowRequester:
                          default: false
                          description: Whether the run's own caller may say yes.
                          type: boolean
                        notify:
                          properties:
                            url:
                              description: Gets a signed POST for each question.
                              maxLength: 2000
                              pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                              type: string
                          required:
                          - url
                          type: object
                          description: Whom to tell.
                      type: object
                      description: 'For `ask`: who may say yes, and until when.'
                    risk:
                      default: 0
                      description: Its score. From 0.5, a plan that it matches is risky.
                      maximum: 1
                      minimum: 0
                      type: number
                    message:
                      description: What the agent, the author or the approver is told.
                      maxLength: 1000
                      type: string
                  required:
                  - name
                  - actions
                  - effect
                  type: object
                  x-kubernetes-validations:
                  - message: '`approval` is for `effect: ask`. Change the effect, or remove `approval`.'
                    rule: '!has(self.approval) || self.effect == ''ask'''
                  - message: The API server cannot wait for a person. Use `deny` or `audit` with `admit`.
                    rule: self.effect != 'ask' || !('admit' in self.actions)
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              limits:
                properties:
                  tokensPerDay:
                    maximum: 1000000000000
                    minimum: 0
                    type: integer
                    description: The most tokens in a UTC day.
                  usdPerDay:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The most that models may cost in a UTC day.
                  runsPerMinute:
                    maximum: 10000000
                    minimum: 1
                    type: integer
                    description: The most new runs in a minute.
                type: object
                default: {}
                description: For each namespace that the policy binds. The lowest holds.
            type: object
            description: The rules and limits.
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
