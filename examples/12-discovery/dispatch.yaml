apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: dispatcher
spec:
  description: Hands a request to the live agent that fits it best.
  agentSelector: {matchLabels: {helpdesk: "true"}}
  code:
    inline: |
      from hivelet import Agent, Context, HiveletError

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str) -> dict:
          found = await ctx.registry.discover(text, limit=1)
          if not found or found[0].score < 0.25:
              raise HiveletError("NobodyFits", "No agent that is up fits this request.")
          return {"agent": found[0].name, "reply": await ctx.call(found[0].name, text)}
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: accounts
  labels: {helpdesk: "true"}
spec:
  skills:
    - {id: access, description: Resets passwords and unlocks accounts., examples: [I cannot log in.]}
  code:
    inline: |
      from hivelet.patterns import Tool


      @Tool
      def agent(text: str) -> str:
          return f"Filed with the accounts team: {text}"
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: hardware
  labels: {helpdesk: "true"}
spec:
  skills:
    - {id: repair, description: Repairs laptops and printers., examples: [My monitor is broken.]}
  code:
    inline: |
      from hivelet.patterns import Tool


      @Tool
      def agent(text: str) -> str:
          return f"Filed with the workshop: {text}"
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: cracked
spec:
  agent: dispatcher
  goal: The screen of my notebook has a crack.
