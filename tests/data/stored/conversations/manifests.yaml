# What the stored conversations were made with. A journal replays against this code, so only add to it.
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: desk}
spec:
  instructions: You book rooms.
  tools: [list_files, write_file]
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: clerk}
spec:
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()

      @agent.tool
      def refund(order: str) -> str:
          return f"Refunded {order}."

      @agent.task
      async def main(ctx, text: str):
          first = await ctx.invoke(text, thread="talk", tools=[])
          count = await ctx.invoke("Refund it.", thread="talk", output=int) if "refund" in text else None
          return [first, count]
---
apiVersion: hivelet.dev/v1alpha1
kind: GuardianPolicy
metadata: {name: house}
spec:
  rules:
    - {name: changes, actions: [tool], when: 'tool in ["refund", "write_file"]', effect: ask, approval: {allowRequester: true}}
