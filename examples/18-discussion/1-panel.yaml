apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: qwen3-8b
spec:
  model:
    name: ollama_chat/qwen3:8b
    baseUrl: http://localhost:11434 # In a cluster, the address of Ollama's Service.
    parameters: {temperature: 0.3}
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: advocate
  labels: {panel: discussion}
spec:
  description: Argues for a proposal.
  instructions: You are on a panel. Make the best case for the proposal, and answer the objections. Say at most three sentences.
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: sceptic
  labels: {panel: discussion}
spec:
  description: Finds what could go wrong.
  instructions: You are on a panel. Name the worst risk that nobody has answered yet. Say at most three sentences.
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: treasurer
  labels: {panel: discussion}
spec:
  description: Weighs the cost.
  instructions: You are on a panel. Say what the proposal would cost, and whether there is a cheaper way. Say at most three sentences.
