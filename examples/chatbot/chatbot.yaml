# One address for three agents, which share what they know of each user. --model replaces the profile:
#   hivelet dev examples/chatbot --model openai/gpt-6-luna
#   python examples/chatbot/visits.py http://localhost:8080 TOKEN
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
kind: Swarm
metadata:
  name: concierge
spec:
  description: Helps with meals and trips, and remembers what you like.
  agentSelector: {matchLabels: {desk: concierge}}
  suggestions: [I am vegetarian., "What should I cook tonight?", Chat with travel]
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: preferences
  labels: {desk: concierge}
spec:
  memory: {space: guests}
  skills:
    - id: note
      description: Remembers what you like and what you avoid.
      examples: [Remember that I hate flying., I am vegan., I am allergic to nuts., I do not eat pork., Note that I prefer window seats.]
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str) -> str:
          stored = await ctx.memory.remember(f"The user said: {text}")
          return "I will remember that." if stored else "I cannot take notes just now."
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: kitchen
  labels: {desk: concierge}
spec:
  instructions: Suggest one dish, in two sentences. It must suit what you remember of the user.
  memory: {space: guests, recallTokens: 300}
  skills:
    - id: recipes
      description: Suggests dishes and recipes.
      examples: ["What can I make for dinner?", Give me a recipe for lunch., "How do I cook rice?", Suggest something to bake., "What should we cook?"]
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: travel
  labels: {desk: concierge}
spec:
  instructions: Help to plan a trip, briefly. It must suit what you remember of the user.
  memory: {space: guests, recallTokens: 300, episodes: true}
  skills:
    - id: trips
      description: Plans trips.
      examples: [Plan a weekend in Rome., "Where should I go on holiday?", "How do I get to Lisbon?", Find me a hotel by the sea., "What is there to see in Kyoto?"]
