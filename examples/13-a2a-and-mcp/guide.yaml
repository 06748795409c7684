apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: guide
spec:
  description: Names the capital of a country.
  tools: [atlas/capital]
  mcpServers:
    - name: atlas
      url: http://localhost:9001/mcp # In a cluster, the address of the server's Service.
      readOnly: [capital]
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, country: str) -> str:
          return f"The capital of {country} is {await ctx.tool('atlas/capital', country=country)}."
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: norway
spec:
  agent: guide
  input: {country: Norway}
