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
    - name: Tokens/day
      type: integer
      jsonPath: .spec.limits.tokensPerDay
    - name: USD/day
      type: number
      jsonPath: .spec.limits.usdPerDay
    - name: USD/month
      type: number
      jsonPath: .spec.limits.usdPerMonth
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A GuardianPolicy holds rules for its namespace. In the platform's namespace, it applies to
          the others too.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              namespaceSelector:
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
                description: For a policy in the chart's namespace, selects by label the namespaces that it applies
                  to. The default is all of them.
              rules:
                default: []
                description: The policy's rules. A rule can only restrict, so their order does not matter.
                items:
                  properties:
                    name:
                      description: The rule's name, which appears in errors and in the audit log.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    actions:
                      description: The kinds of action that the rule applies to.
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
                      description: The Agents, Swarms or `SWARM/ROLE`s whose actions the rule applies to. The default
                        is all.
                      items:
                        maxLength: 80
                        pattern: ^[-a-z0-9]+(/(orchestrator|planner|zombie))?$
                        type: string
                      type: array
                    when:
                      maxLength: 4000
                      minLength: 1
                      type: string
                      description: A CEL expression. The rule matches when it is true. A rule without `when` always
                        matches.
                    effect:
                      description: What happens to a matching action. `deny` refuses it, `ask` holds it for approval,
                        and `audit` allows it and marks its audit record.
                      enum:
                      - deny
                      - ask
                      - audit
                      type: string
                    approval:
                      properties:
                        groups:
                          default: []
                          description: The approver must be in one of these groups. By default, any approver is
                            accepted.
                          items:
                            type: string
                          type: array
                        expiresSeconds:
                          default: 86400
                          description: The number of seconds after which an unanswered request counts as denied.
                          maximum: 2592000
                          minimum: 1
                          type: integer
                        allowRequester:
                          default: false
                          description: Whether the caller who started the run may approve.
                          type: boolean
                        notify:
                          properties:
                            url:
                              description: The URL that receives a signed POST for each approval request.
                              maxLength: 2000
                              pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                              type: string
                          required:
                          - url
                          type: object
                          description: A webhook to notify of each approval request.
                      type: object
                      description: 'For `effect: ask`, who may approve and how long the request stays open.'
                    risk:
                      default: 0
                      description: A score from 0 to 1. A plan counts as risky if it matches a rule whose risk is
                        0.5 or more.
                      maximum: 1
                      minimum: 0
                      type: number
                    message:
                      description: The explanation that the agent, the manifest's author or the approver sees.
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
                    description: The maximum number of tokens that model calls may use in a UTC day.
                  usdPerDay:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The maximum cost of model calls in a UTC day, in US dollars.
                  usdPerMonth:
                    maximum: 1000000
                    minimum: 0
                    type: number
                    description: The maximum cost of model calls in a UTC calendar month, in US dollars.
                  runsPerMinute:
                    maximum: 10000000
                    minimum: 1
                    type: integer
                    description: The maximum number of new runs in a minute.
                type: object
                default: {}
                description: Limits on the total use of each namespace that the policy applies to. If several policies
                  set a limit, the lowest value applies.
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
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
