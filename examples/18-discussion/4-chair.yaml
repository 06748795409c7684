apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: chair
spec:
  description: Gives the floor to one member at a time, and closes with a verdict.
  instructions: You chair a panel. Hear every side, and close the discussion when it starts to repeat itself.
  agentSelector: {matchLabels: {panel: discussion}}
  budget: {tokens: 60000, seconds: 900}
  code:
    inline: |
      from typing import Literal

      from pydantic import BaseModel

      from hivelet import Agent, Context

      agent = Agent()


      class Verdict(BaseModel):
          reason: str
          decision: Literal["yes", "no", "undecided"]


      @agent.task
      async def main(ctx: Context, text: str, turns: int = 6) -> Verdict:
          panel = {each.name: each.description for each in await ctx.registry.discover()}

          class Floor(BaseModel):
              speaker: Literal[*panel, "nobody"]

          def write_minutes(transcript: str) -> None:
              (ctx.files / "outputs/minutes.md").write_text(f"{transcript}\n", encoding="utf-8")

          transcript = f"Question: {text}"
          for _ in range(turns):
              floor = await ctx.invoke(f"{transcript}\n\nPanel: {panel}\nWho speaks next, or nobody?", output=Floor)
              if floor.speaker == "nobody":
                  break
              said = await ctx.call(floor.speaker, f"{transcript}\n\nIt is your turn, {floor.speaker}.")
              transcript += f"\n\n{floor.speaker}: {said}"
          await ctx.step(write_minutes, transcript)
          return await ctx.invoke(f"{transcript}\n\nGive the panel's verdict.", output=Verdict)
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: roof-chair
spec:
  agent: chair
  goal: Should we keep bees on the office roof?
