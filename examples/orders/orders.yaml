# An order: stock and payment at once, each undone if the other fails, and an approval for a large one.
#   hivelet run examples/orders
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: orders
spec:
  description: Takes an order through to shipping.
  events: {publish: [order.shipped]}
  env: [{name: BOOKS, value: /tmp/hivelet-orders}]
  code:
    inline: |
      import asyncio
      import os
      from pathlib import Path

      from pydantic import BaseModel, PositiveFloat

      from hivelet import Agent, Context, HiveletError, step

      agent = Agent()


      class Order(BaseModel):
          item: str
          total: PositiveFloat
          card: str


      agent.schema("order.shipped", Order)


      def book(key: str, what: str) -> None:
          """Stands in for a warehouse and a bank. As with those, a repeated key changes nothing."""
          folder = Path(os.environ["BOOKS"], key)
          folder.mkdir(parents=True, exist_ok=True)
          with open(folder / what, "a") as entry:
              entry.write("asked\n")


      @step(retries=3, timeout=30)
      def reserve(key: str, order: Order) -> None:
          if order.item == "unicorn":
              raise HiveletError("OutOfStock", f"There is no {order.item} left.")
          book(key, "reserved")


      @step(retries=3, timeout=30)
      def charge(key: str, order: Order) -> None:
          if order.card == "expired":
              raise HiveletError("Declined", "The card has expired.")
          book(key, "charged")


      @step(retries=10)
      def undo(key: str, what: str) -> None:
          book(key, what)


      @agent.task
      async def main(ctx: Context, input: Order) -> str:
          tried = await asyncio.gather(
              ctx.step(reserve, ctx.id, input), ctx.step(charge, ctx.id, input), return_exceptions=True
          )
          try:
              for error in filter(None, tried):
                  raise error
              if input.total > 100 and await ctx.ask(f"Ship {input.item} for {input.total:g}? Say yes.") != "yes":
                  raise HiveletError("Refused", "The order was not approved.")
          except Exception:
              for what, error in zip(("released", "refunded"), tried):
                  if not error:
                      await ctx.step(undo, ctx.id, what)
              raise
          await ctx.publish("order.shipped", input, subject=ctx.id)
          return f"Shipped {input.item}."
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: receipts
spec:
  description: Writes a receipt for each shipped order.
  events: {subscribe: ["order.*"]}
  code:
    inline: |
      from hivelet import Agent, Context, Event

      agent = Agent()


      @agent.on("order.shipped")
      async def write(ctx: Context, event: Event, item: str, total: float) -> None:
          await ctx.progress(f"Receipt {event.subject[:8]}: {item}, {total:g}")
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: small-order
spec:
  agent: orders
  input: {item: honey, total: 12, card: good}
