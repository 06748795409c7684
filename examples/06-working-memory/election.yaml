apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: election
spec:
  description: Has all ballot boxes counted at once, and reads the tally.
  agents: [teller]
  code:
    inline: |
      import asyncio

      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, candidates: list[str], boxes: list[list[str]]) -> dict[str, int]:
          await ctx.memory.set("candidates", candidates)
          await asyncio.gather(*(ctx.call("teller", {"ballots": box}) for box in boxes))
          return dict(sorted((await ctx.memory.get("tally", {})).items()))
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: teller
spec:
  description: Adds one box of ballots to the run's tally.
  code:
    inline: |
      from collections import Counter

      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, ballots: list[str]) -> None:
          candidates = await ctx.memory.get("candidates")
          counted = Counter(each if each in candidates else "spoilt" for each in ballots)
          # With `get` and then `set`, two tellers could write over each other's sums.
          await ctx.memory.update("tally", lambda tally: Counter(tally) + counted, {})
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: best-flower
spec:
  agent: election
  input:
    candidates: [clover, heather]
    boxes:
      - [clover, heather, clover]
      - [heather, clover, cactus]
      - [clover, clover, heather]
