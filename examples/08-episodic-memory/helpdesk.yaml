apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: helpdesk
spec:
  description: Files a fault, and notices one that the user has reported before.
  memory: {episodes: true}
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str) -> str:
          episodes = await ctx.memory.search(text, kind="episode")
          # A search gives the best there are, however poor.
          alike = [each for each in episodes if each.who == "user" and each.score > 0.5]
          return f"Escalated. You told us before: {alike[0].text}" if alike else "Filed as a new fault."
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: monday
spec:
  agent: helpdesk
  goal: The printer jams on every page.
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: tuesday
spec:
  agent: helpdesk
  goal: I forgot my password.
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: friday
spec:
  agent: helpdesk
  goal: Paper gets stuck whenever I print.
