# What the stored waits were made with. A journal replays against this code, so only add to it.
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: counter}
spec:
  events: {subscribe: [tick, stop]}
  code:
    inline: |
      from hivelet.patterns import State, StateMachine, Transition

      def count(n: int = 0):
          return {"n": n + 1}

      counting = State(Transition("counting", on="tick"), Transition("done", on="stop"), action=count)
      agent = StateMachine(start="counting", key="id", states={"counting": counting, "done": State()})
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: parent}
spec:
  agents: [child]
  code:
    inline: |
      import asyncio

      from hivelet import Agent

      agent = Agent()

      @agent.task
      async def relay(ctx):
          pieces = []
          async for update in ctx.stream("child", task="talk"):
              if update.kind == "token":
                  pieces.append(update.text)
                  await ctx.progress(update.text)
          return "".join(pieces)

      @agent.task
      async def wide(ctx):
          return await asyncio.gather(*(ctx.call("child", {"n": n}, task="wait") for n in range(8)))
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: child}
spec:
  events: {subscribe: [stop]}
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()

      @agent.task
      async def talk(ctx):
          await ctx.invoke("Before.", stream=True)
          await ctx.wait_for("stop")
          await ctx.invoke("After.", stream=True)

      @agent.task
      async def wait(ctx, n: int):
          await ctx.wait_for("stop")
          return n
