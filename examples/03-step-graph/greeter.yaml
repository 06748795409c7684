apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: greeter
spec:
  description: Greets a person by name.
  skills:
    - {id: greet, description: Says hello., examples: [ada lovelace]}
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()

      @agent.step()
      async def name(text: str) -> str:
          return text.strip().title()

      @agent.step(depends_on=["name"])
      async def greet(name: str, ctx: Context) -> str:
          await ctx.progress(f"Greeting {name}")
          return f"Hello, {name}!"
