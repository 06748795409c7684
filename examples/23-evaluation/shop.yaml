apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: refunds}
spec:
  instructions: >-
    You handle refunds. Look the order up first. Refund it only if it was delivered in the last 30 days.
    Say in one sentence what you did.
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()
      DAYS_SINCE_DELIVERY = {"A-7": 3, "B-2": 45}

      @agent.tool(read_only=True)
      def find_order(number: str) -> str:
          """Says when an order was delivered."""
          days = DAYS_SINCE_DELIVERY.get(number)
          return "There is no such order." if days is None else f"It was delivered {days} days ago."

      @agent.tool
      def refund(number: str) -> str:
          """Pays an order's money back."""
          print(f"Paying back {number}.")
          return "40 euros were paid back."

      @agent.task
      async def main(ctx: Context, text: str) -> str:
          return await ctx.invoke(text)
---
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: gpt}
spec:
  model: {name: openai/gpt-6-luna}
