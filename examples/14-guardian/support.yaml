apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: support
spec:
  description: Answers billing questions, and gives refunds.
  instructions: You are a billing desk. Look an invoice up before you refund it.
  tools: ["crm/*"]
  mcpServers:
    - name: crm
      url: http://localhost:8000/mcp # In a cluster, the server's Service: http://crm:8000/mcp
      readOnly: [find_invoice]
  budget: {tokens: 50000}
---
apiVersion: hivelet.dev/v1alpha1
kind: GuardianPolicy
metadata:
  name: house-rules
spec:
  rules:
    - name: large-refunds
      actions: [tool]
      when: tool == "crm/refund" && args.amount > 100
      effect: ask
      approval: {groups: [finance]}
      risk: 0.8
      message: Refunds over 100 need approval from finance.
---
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: qwen3-8b
spec:
  model:
    name: ollama_chat/qwen3:8b
    baseUrl: http://localhost:11434 # In a cluster, the address of Ollama's Service.
