# kubectl create secret generic vllm --from-literal=key=...
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: vllm}
spec:
  model:
    name: hosted_vllm/Qwen/Qwen3-8B
    baseUrl: http://vllm:8000/v1
    apiKeySecret: {name: vllm, key: key}     # For a server with `--api-key`.
  contextTokens: 32768
  capabilities: {codeGeneration: 0.6, toolUsage: 0.7, reasoning: 0.7, planning: 0.6,
                 structuredOutput: 0.8, contextSpan: 0.6, instructionFollowing: 0.8}
  cost: {inputPerMillion: 0, outputPerMillion: 0}
