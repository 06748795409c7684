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
              orchestrator:
                properties:
                  model:
                    properties:
                      profile:
                        description: The name of a CapabilityProfile in this namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - profile
                    type: object
                    description: Writes the answer when a planner's plan ends in several tasks.
                type: object
                default: {}
                description: Carries out plans.
              planner:
                properties:
                  model:
                    properties:
                      profile:
                        description: The name of a CapabilityProfile in this namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - profile
                    type: object
                    description: Writes the plans. Zombies use it too.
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
                  tools:
                    default: []
                    description: The tools that a plan may give to a zombie.
                    items:
                      enum:
                      - read_file
                      - write_file
                      - list_files
                      - run_python
                      type: string
                    type: array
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
                type: object
                x-kubernetes-validations:
                - message: '`warm` is above `max`. Lower `warm`, or raise `max`.'
                  rule: self.warm <= self.max
                description: Its throwaway agents. Left out, it spawns none.
              budget:
                properties:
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
                    description: The time to finish in, less what the run spends waiting for a person. A run gets
                      900.
                type: object
                default: {}
                description: Limits for each run.
            type: object
            x-kubernetes-validations:
            - message: Nobody could do this swarm's work. Give it `agents`, `zombies` or both.
              rule: size(self.agents) > 0 || has(self.zombies)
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
                      description: '`Ready` or `Succeeded`.'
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
        required:
        - spec
        type: object
