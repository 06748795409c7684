apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: ollama}
spec:
  model:
    name: ollama_chat/qwen3:8b        # `ollama_chat/` has native tool calls, and `ollama/` has not.
    baseUrl: http://ollama:11434
    parameters: {num_ctx: 16384}
  cost: {inputPerMillion: 0, outputPerMillion: 0}
