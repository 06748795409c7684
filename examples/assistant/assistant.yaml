# A swarm whose planner and zombies use a model. --model stands in for the profile:
#   hivelet run examples/assistant --goal "Name three uses of honey." --model openai/gpt-4o-mini
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: qwen3-8b
spec:
  model:
    name: ollama_chat/qwen3:8b
    baseUrl: http://localhost:11434 # In a cluster, the address of Ollama's Service.
    parameters: {temperature: 0.3, max_tokens: 2048}
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: assistant
spec:
  description: Plans a goal, and does it with throwaway agents.
  zombies:
    tools: [read_file, write_file, list_files, run_python]
    max: 4
  budget: {tasks: 30, seconds: 600}
