# Generated from runtime/hivelet/resources by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capabilityprofiles.hivelet.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: hivelet.dev
  scope: Namespaced
  names:
    kind: CapabilityProfile
    plural: capabilityprofiles
    singular: capabilityprofile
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
      jsonPath: .spec.model.name
    - name: Scores
      type: string
      jsonPath: .status.source
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A model that this namespace's agents may use.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              model:
                properties:
                  name:
                    description: A LiteLLM model name, such as `ollama_chat/qwen3:8b`.
                    minLength: 1
                    type: string
                  baseUrl:
                    maxLength: 2000
                    pattern: ^https?://[^\s/@\\?#]+(/\S*)?$
                    type: string
                    description: The server, if not the provider's own.
                  apiKeySecret:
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
                    description: The Secret that holds its API key.
                  secretParameters:
                    properties:
                      aws_access_key_id:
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
                        description: For Bedrock.
                      aws_secret_access_key:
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
                        description: For Bedrock.
                      aws_session_token:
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
                        description: For Bedrock.
                      azure_ad_token:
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
                        description: For Azure OpenAI.
                    type: object
                    default: {}
                    description: Other credentials, each from a Secret.
                  parameters:
                    description: Passed to LiteLLM with every call.
                    properties:
                      temperature:
                        minimum: 0
                        type: number
                        description: How random the sampling is.
                      top_p:
                        maximum: 1
                        minimum: 0
                        type: number
                        description: The probability mass to sample from.
                      top_k:
                        minimum: 0
                        type: integer
                        description: The number of tokens to sample from.
                      max_tokens:
                        minimum: 1
                        type: integer
                        description: The longest reply, with its reasoning. The default is 32,000 for a model that
                          is known to think, 8,192 for another known one, and 16,384 for an unknown one. It shrinks
                          to fit the model and the budget.
                      stop:
                        items:
                          type: string
                        type: array
                        description: Texts that end a reply.
                      seed:
                        type: integer
                        description: Makes sampling repeatable, where the provider can.
                      presence_penalty:
                        type: number
                        description: Discourages tokens that have appeared.
                      frequency_penalty:
                        type: number
                        description: Discourages tokens by how often they have.
                      reasoning_effort:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: How much the model thinks, such as `none`, `low` or `high`.
                      enable_thinking:
                        type: boolean
                        description: Turns thinking on or off, for an open model on vLLM, SGLang, llama.cpp or Ollama.
                      verbosity:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: 'How much OpenAI''s models write: `low`, `medium` or `high`.'
                      parallel_tool_calls:
                        type: boolean
                        description: Whether one reply may hold several tool calls.
                      store:
                        type: boolean
                        description: Whether OpenAI keeps prompts and replies. The default is false.
                      base_model:
                        maxLength: 200
                        pattern: ^([a-z_]+/)?[A-Za-z0-9][-A-Za-z0-9_.:]*$
                        type: string
                        description: The model behind a name of your own, such as `azure/gpt-6-luna` for an Azure
                          deployment.
                      num_ctx:
                        minimum: 1
                        type: integer
                        description: Ollama's context window. The default is 32,768.
                      timeout:
                        exclusiveMinimum: true
                        type: number
                        description: Seconds to wait for a reply. The default is 300, or 10 for embeddings.
                        minimum: 0
                      api_version:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: Azure's API version.
                      aws_region_name:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: Bedrock's region.
                    type: object
                    default: {}
                required:
                - name
                type: object
                description: How to reach the model.
              capabilities:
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
                description: What it can do, from 0 to 1 by dimension. The default is the seed catalog's estimate.
              secondsPerCall:
                minimum: 0
                type: number
                description: How long a call takes, until calls show it.
              measure:
                properties:
                  swarm:
                    description: The Swarm whose run it is. Its `zombies.tools` must have `run_python`.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  nMin:
                    default: 10
                    description: The fewest samples of each probe.
                    maximum: 200
                    minimum: 1
                    type: integer
                  nMax:
                    default: 40
                    description: The most samples of each probe.
                    maximum: 200
                    minimum: 1
                    type: integer
                  seed:
                    default: 0
                    description: What the samples are made from. Change it to measure again.
                    maximum: 2147483648
                    minimum: 0
                    type: integer
                required:
                - swarm
                type: object
                x-kubernetes-validations:
                - message: '`nMin` is above `nMax`. Lower `nMin`, or raise `nMax`.'
                  rule: self.nMin <= self.nMax
                description: Probes it. The scores go into the status, and replace others.
              cost:
                properties:
                  inputPerMillion:
                    description: USD for a million input tokens.
                    minimum: 0
                    type: number
                  outputPerMillion:
                    description: USD for a million output tokens.
                    minimum: 0
                    type: number
                required:
                - inputPerMillion
                - outputPerMillion
                type: object
                description: Its price. The default is LiteLLM's bundled one.
              contextTokens:
                minimum: 256
                type: integer
                description: Its context window. Without it, a prompt is shortened when the provider refuses it.
              embeddings:
                properties:
                  minScore:
                    default: 0.43
                    description: The least cosine at which a swarm routes by examples.
                    maximum: 1
                    minimum: 0
                    type: number
                  margin:
                    default: 0.07
                    description: How far the best member must then be ahead of the next.
                    maximum: 1
                    minimum: 0
                    type: number
                type: object
                description: With this, even as `{}`, it is no chat model, and replaces the namespace's built-in
                  embedder.
            required:
            - model
            type: object
            x-kubernetes-validations:
            - message: '`embeddings` does not go with `capabilities`. Remove one of them.'
              rule: '!has(self.embeddings) || !has(self.capabilities)'
            - message: '`embeddings` does not go with `secondsPerCall`. Remove one of them.'
              rule: '!has(self.embeddings) || !has(self.secondsPerCall)'
            - message: '`embeddings` does not go with `measure`. Remove one of them.'
              rule: '!has(self.embeddings) || !has(self.measure)'
            description: The model.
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
              capabilities:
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
                description: The scores in use, with what has been learnt.
              source:
                type: string
                description: 'What they started from: `seed`, `declared`, `measured` or `none`.'
              outcomes:
                type: object
                description: The checked outcomes since, by dimension.
                additionalProperties:
                  type: integer
              calls:
                type: integer
                description: The calls that it has answered.
              secondsPerCall:
                type: number
                description: Their running mean.
              usdPerCall:
                type: number
                description: Their mean cost, as far as it is known.
              measurement:
                properties:
                  of:
                    description: A digest of what was measured, and how. Another one starts it again.
                    type: string
                  suite:
                    description: The version of the probes.
                    type: integer
                  host:
                    description: The model's server or provider.
                    type: string
                  temperature:
                    type: number
                    description: The model's, if it has one.
                  taskId:
                    description: Its run.
                    type: string
                  tries:
                    description: The runs so far. After an outage, a new one goes on from the last.
                    type: integer
                  generations:
                    type: string
                    description: Of this and its Swarm, when that run began.
                  probes:
                    default: []
                    description: The results so far.
                    items:
                      properties:
                        id:
                          description: Its dimension and difficulty.
                          type: string
                        successes:
                          description: The right replies.
                          type: integer
                        samples:
                          description: All its samples.
                          type: integer
                        seconds:
                          description: Of all its calls.
                          type: number
                        cut:
                          description: The wrong replies that ended at `max_tokens`.
                          type: integer
                        low:
                          description: The lower end of its rate's 95% Wilson interval.
                          type: number
                        high:
                          description: The upper end.
                          type: number
                      required:
                      - id
                      - successes
                      - samples
                      - seconds
                      - cut
                      - low
                      - high
                      type: object
                    type: array
                  result:
                    properties:
                      capabilities:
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
                        description: The scores.
                      samples:
                        description: The samples behind them.
                        type: integer
                      secondsPerCall:
                        type: number
                        description: How long a probe's call took.
                    required:
                    - capabilities
                    - samples
                    type: object
                    description: Once it is done.
                required:
                - of
                - suite
                - host
                - taskId
                - tries
                type: object
                description: For `spec.measure`.
            type: object
            description: What the operator last saw.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
