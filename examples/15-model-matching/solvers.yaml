# The scores and prices are made up for this example. Measure your own: docs/guides/measure-a-model.md.
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: small
spec:
  model:
    name: ollama_chat/qwen3:1.7b
    baseUrl: http://localhost:11434 # In a cluster, the address of Ollama's Service.
  capabilities: {instructionFollowing: 0.6, reasoning: 0.3}
  cost: {inputPerMillion: 0.05, outputPerMillion: 0.2}
---
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: medium
spec:
  model:
    name: ollama_chat/qwen3:4b
    baseUrl: http://localhost:11434
  capabilities: {instructionFollowing: 0.8, reasoning: 0.6}
  cost: {inputPerMillion: 0.1, outputPerMillion: 0.4}
---
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: large
spec:
  model:
    name: ollama_chat/qwen3:8b
    baseUrl: http://localhost:11434
  capabilities: {instructionFollowing: 0.9, reasoning: 0.9}
  cost: {inputPerMillion: 0.3, outputPerMillion: 1.2}
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: solvers
spec:
  description: Does each task with the cheapest model that is good enough for it.
  zombies: {max: 2}
  budget: {usd: 0.1}
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: jars
spec:
  swarm: solvers
  goal: Three hives fill 12 jars in 4 days. How many days do five hives need for 40 jars?
  plan:
    - id: solve
      instruction: Solve the problem, and show your working.
      requires: {reasoning: 0.8}
    - id: shorten
      instruction: Give the answer in one short sentence.
      dependsOn: [solve]
      requires: {instructionFollowing: 0.5}
