apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: rounds
spec:
  description: Has the panel speak in turn, each member hearing all that was said.
  agentSelector: {matchLabels: {panel: discussion}}
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str, rounds: int = 2) -> str:
          panel = sorted(each.name for each in await ctx.registry.discover())
          transcript = f"Question: {text}"
          for name in panel * rounds:
              said = await ctx.call(name, f"{transcript}\n\nIt is your turn, {name}.")
              transcript += f"\n\n{name}: {said}"
          return transcript
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: roof-rounds
spec:
  agent: rounds
  goal: Should we keep bees on the office roof?
