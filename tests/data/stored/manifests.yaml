# What every stored state here was made with. A journal replays against this code, so only add to it.
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: clerk}
spec:
  agents: [helper]
  tools: [write_file, read_file]
  memory: {episodeSeconds: 315360000}  # The most. An episode holds its own date, which ten years on is past.
  events: {publish: [order.placed], subscribe: [order.paid]}
  code:
    inline: |
      import uuid
      from hivelet import Agent

      agent = Agent()

      def draw():
          return uuid.uuid4().hex

      @agent.tool
      def refund(order: str) -> str:
          return f"Refunded {order}."

      @agent.task
      async def main(ctx, text: str):
          turns = await ctx.session.update("turns", lambda turns: turns + 1, 0)
          (ctx.files / "outputs/said.txt").write_text(text)
          return [turns, *(each["content"] for each in await ctx.session.history() if each["role"] == "user")]

      @agent.task
      async def fail():
          raise ValueError("No stock.")

      @agent.task
      async def wait(ctx, on: str):
          """It has an effect of each kind in its journal before it waits."""
          drawn = await ctx.step(draw)
          await ctx.progress(drawn)
          await ctx.memory.set("drawn", drawn)
          await ctx.tool("write_file", path="kept.txt", content=drawn)
          said = await ctx.invoke("Say a word.", tools=[])
          helped = await ctx.call("helper", drawn)
          await ctx.publish("order.placed", {"id": drawn})
          if on == "person":
              came = await ctx.ask("Which size?")
          elif on == "event":
              came = (await ctx.wait_for("order.paid")).data
          elif on == "approval":
              came = await ctx.tool(refund, order="A1")
          else:
              came = await ctx.sleep(30)
          assert drawn == helped == await ctx.memory.get("drawn") == (ctx.files / "kept.txt").read_text()
          return [drawn, said, came]

      @agent.task
      async def remember(ctx, text: str):
          await ctx.memory.remember(text, metadata={"from": "form"})
          await ctx.memory.note("Asked for a menu.")

      @agent.task
      async def recall(ctx, text: str):
          facts = await ctx.memory.search(text, kind="fact", where={"from": "form"}, limit=1)
          return [each.text for each in (*facts, *await ctx.memory.recent(1))]

      @agent.task
      async def talk(ctx, text: str):
          return await ctx.invoke(text, tools=[], thread="talk")
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: helper}
spec:
  events: {subscribe: [order.lost]}
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()

      @agent.task
      async def main(text: str):
          return text

      @agent.on("order.lost", retries=0)
      async def lost():
          raise ValueError("Not found.")
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: editor}
spec:
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()

      @agent.task
      async def main(ctx):
          return [await ctx.ask("Send it?"), (ctx.files / "inputs/draft/draft.txt").read_text()]
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata: {name: team}
spec:
  agents: [editor]
  zombies: {tools: [write_file]}
---
apiVersion: hivelet.dev/v1alpha1
kind: GuardianPolicy
metadata: {name: house}
spec:
  rules:
    - {name: refunds, actions: [tool], when: tool == "refund", effect: ask, approval: {allowRequester: true}}
