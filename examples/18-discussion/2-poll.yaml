apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: poll
spec:
  description: Asks each member of the panel for a first opinion.
  agents: [advocate, sceptic, treasurer]
  code:
    inline: |
      import asyncio

      from hivelet import Agent, Context

      agent = Agent()
      PANEL = ["advocate", "sceptic", "treasurer"]


      @agent.task
      async def main(ctx: Context, text: str) -> dict[str, str]:
          opinions = await asyncio.gather(*(ctx.call(name, text) for name in PANEL))
          return dict(zip(PANEL, opinions))
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: roof-poll
spec:
  agent: poll
  goal: Should we keep bees on the office roof?
