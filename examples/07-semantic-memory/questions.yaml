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
  name: librarian
spec:
  description: Answers questions from the documents that it was given.
  instructions: Answer briefly, from the passages alone. If they do not hold the answer, say so.
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str = "") -> dict:
          result = {}
          if any((ctx.files / "inputs").iterdir()):
              added = await ctx.memory.add_documents(ctx.files / "inputs", shared=True)
              result = {"stored": len(added.stored), "refused": added.refused}
          if not text:
              return result
          passages = await ctx.memory.search(text, kind="fact", limit=3)
          if not passages:
              return {**result, "answer": "I have no documents yet.", "sources": []}
          quoted = "\n\n".join(f"From {each.id}:\n{each.text.strip()}" for each in passages)
          answer = await ctx.invoke(f"{quoted}\n\nQuestion: {text}", history=True)
          return {**result, "answer": answer, "sources": list(dict.fromkeys(each.id for each in passages))}
