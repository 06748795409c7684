apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: model
spec:
  model:
    name: ollama_chat/qwen3:8b # Any LiteLLM model name. `hivelet dev --model NAME` overrides it.
    baseUrl: http://localhost:11434
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: assistant
spec:
  description: Answers questions, and remembers what you tell it.
  instructions: Answer briefly. Remember what the user says of themselves, and recall it when it helps.
  tools: [remember, recall, read_file, write_file]
  skills:
    - id: memory
      description: Keeps notes on the user.
      examples: [Remember that I keep bees.]
