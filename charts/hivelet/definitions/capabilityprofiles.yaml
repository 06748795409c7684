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
    - name: USD/call
      type: number
      jsonPath: .status.usdPerCall
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A CapabilityProfile describes a model that the agents of its namespace may use.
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
                    description: The URL of the model's server. The default is the provider's own server.
                  apiKeySecret:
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
                    description: The Secret that holds the API key.
                  secretParameters:
                    properties:
                      aws_access_key_id:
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
                        description: The Secret that holds the access key id for Bedrock.
                      aws_secret_access_key:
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
                        description: The Secret that holds the secret access key for Bedrock.
                      aws_session_token:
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
                        description: The Secret that holds the session token for Bedrock.
                      azure_ad_token:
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
                        description: The Secret that holds the Azure AD token for Azure OpenAI.
                    type: object
                    default: {}
                    description: Other credentials, each from a Secret.
                  parameters:
                    description: Parameters that are passed to LiteLLM with every call.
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
                        description: The maximum length of a reply in tokens, including reasoning. The default is
                          32,000 for a known reasoning model, 8,192 for any other known model, and 16,384 for an
                          unknown model. Hivelet lowers it to fit the model and the budget.
                      stop:
                        items:
                          type: string
                        type: array
                        description: Strings that end a reply.
                      seed:
                        type: integer
                        description: Makes sampling repeatable, if the provider supports that.
                      presence_penalty:
                        type: number
                        description: Penalises tokens that have already appeared.
                      frequency_penalty:
                        type: number
                        description: Penalises tokens in proportion to how often they have appeared.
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
                        description: The real model behind a custom name, such as `azure/gpt-6-luna` for an Azure
                          deployment.
                      num_ctx:
                        minimum: 1
                        type: integer
                        description: Ollama's context window. The default is 32,768.
                      timeout:
                        exclusiveMinimum: true
                        type: number
                        description: How long to wait for a reply, in seconds. The default is 300, or 10 for embeddings.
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
                      vertex_project:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: Vertex AI's project. The default is that of the identity.
                      vertex_location:
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9]*$
                        type: string
                        description: Vertex AI's region, such as `europe-west4` or `global`.
                    type: object
                    default: {}
                required:
                - name
                type: object
                description: How to reach the model.
              sharedWith:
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
                description: For a profile in the chart's namespace, selects by label the namespaces that may use
                  the model. They never see its key. `{}` selects all of them.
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
                    description: Following instructions.
                type: object
                description: The model's score in each dimension, from 0 to 1. The default is the seed catalog's
                  estimate.
              secondsPerCall:
                minimum: 0
                type: number
                description: How long a call takes, in seconds. Hivelet uses this until real calls show the model's
                  speed.
              maxCalls:
                minimum: 1
                type: integer
                description: How many calls one namespace may have open at the model, through each gateway. Further
                  calls wait for their turn, which does not count towards their `timeout`. Only Ollama has a default,
                  which is 32.
              measure:
                properties:
                  swarm:
                    description: The Swarm that runs the probes. Its `zombies.tools` must include `run_python`.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  nMin:
                    default: 10
                    description: The minimum number of samples of each probe.
                    maximum: 200
                    minimum: 1
                    type: integer
                  nMax:
                    default: 40
                    description: The maximum number of samples of each probe.
                    maximum: 200
                    minimum: 1
                    type: integer
                  seed:
                    default: 0
                    description: The random seed from which the samples are generated. Change it to measure again.
                    maximum: 2147483648
                    minimum: 0
                    type: integer
                required:
                - swarm
                type: object
                x-kubernetes-validations:
                - message: '`nMin` is above `nMax`. Lower `nMin`, or raise `nMax`.'
                  rule: self.nMin <= self.nMax
                description: Asks the operator to measure the model. The measured scores go into the status, and
                  take precedence over `capabilities`.
              cost:
                properties:
                  inputPerMillion:
                    description: The price of a million input tokens, in US dollars.
                    minimum: 0
                    type: number
                  outputPerMillion:
                    description: The price of a million output tokens, in US dollars.
                    minimum: 0
                    type: number
                  cacheReadPerMillion:
                    minimum: 0
                    type: number
                    description: The price of a million input tokens that the provider reads from its cache. The
                      default is the share of the input price that LiteLLM's price list has for the model, or else
                      the input price.
                  cacheWritePerMillion:
                    minimum: 0
                    type: number
                    description: The price of a million input tokens that the provider writes to its cache. The
                      default is found in the same way, and is 1.25 times the input price for a Claude model that
                      is not listed.
                required:
                - inputPerMillion
                - outputPerMillion
                type: object
                description: The model's price. The default comes from the price list that ships with LiteLLM.
              contextTokens:
                minimum: 256
                type: integer
                description: The size of the model's context window, in tokens. Without it, a prompt is shortened
                  when the provider rejects it.
              inputs:
                items:
                  enum:
                  - text
                  - image
                  - pdf
                  type: string
                maxItems: 3
                minItems: 1
                type: array
                description: What the model takes, such as `[text, image]`. The default comes from LiteLLM's list
                  of models. A model that is not listed is sent images, and the text of a PDF.
              embeddings:
                properties:
                  minScore:
                    default: 0.43
                    description: The minimum cosine similarity between a request and a member's examples at which
                      a swarm routes by examples.
                    maximum: 1
                    minimum: 0
                    type: number
                  margin:
                    default: 0.07
                    description: How far the best member's similarity must be ahead of the next member's for a swarm
                      to route by examples.
                    maximum: 1
                    minimum: 0
                    type: number
                type: object
                description: If this is set, even to `{}`, the profile describes an embedding model instead of a
                  chat model. It replaces the namespace's built-in embedder.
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
            description: How to reach the model, what it can do and what it costs.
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
                    description: Following instructions.
                type: object
                description: The scores in use, including what Hivelet has learnt from outcomes.
              source:
                type: string
                description: 'Where the scores started from: `seed`, `declared`, `measured` or `none`.'
              outcomes:
                type: object
                description: The number of checked outcomes that the scores have learnt from, by dimension.
                additionalProperties:
                  type: integer
              calls:
                type: integer
                description: The number of calls that the model has answered.
              secondsPerCall:
                type: number
                description: The running mean of the time that a call takes, in seconds.
              usdPerCall:
                type: number
                description: The mean cost of a call in US dollars, as far as it is known.
              measurement:
                properties:
                  of:
                    description: A digest of the model and the settings that were measured. When it changes, the
                      measurement starts again.
                    type: string
                  suite:
                    description: The version of the probes.
                    type: integer
                  host:
                    description: The model's server or provider.
                    type: string
                  temperature:
                    type: number
                    description: The model's temperature, if the profile sets one.
                  taskId:
                    description: The id of the run that does the measurement.
                    type: string
                  tries:
                    description: The number of runs so far. After an outage, a new run continues from the last one.
                    type: integer
                  generations:
                    type: string
                    description: The generations of this profile and of its Swarm when the run began.
                  probes:
                    default: []
                    description: The results of each probe so far.
                    items:
                      properties:
                        id:
                          description: The probe's dimension and difficulty.
                          type: string
                        successes:
                          description: The number of correct replies.
                          type: integer
                        samples:
                          description: The number of samples.
                          type: integer
                        seconds:
                          description: The total time of the probe's calls, in seconds.
                          type: number
                        cut:
                          description: The number of wrong replies that were cut off at `max_tokens`.
                          type: integer
                        low:
                          description: The lower end of the 95% Wilson interval of the success rate.
                          type: number
                        high:
                          description: The upper end of the 95% Wilson interval of the success rate.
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
                            description: Following instructions.
                        type: object
                        description: The measured scores.
                      samples:
                        description: The number of samples that the scores are based on.
                        type: integer
                      secondsPerCall:
                        type: number
                        description: How long a probe's model call took, in seconds.
                    required:
                    - capabilities
                    - samples
                    type: object
                    description: The final result, once the measurement has finished.
                required:
                - of
                - suite
                - host
                - taskId
                - tries
                type: object
                description: The progress and the results of `spec.measure`.
            type: object
            description: The state of the resource, as the operator last observed it.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
