apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: shop
spec:
  description: Takes an order, and waits until it is packed.
  events: {publish: [order.placed], subscribe: [order.packed]}
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context, item: str, count: int) -> str:
          await ctx.publish("order.placed", {"item": item, "count": count}, subject=ctx.id)
          packed = await ctx.wait_for("order.packed", subject=ctx.id, timeout=3_600)
          return f"{count} jars of {item} are packed in {packed.data['boxes']} boxes."
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: warehouse
spec:
  description: Packs each order.
  events: {subscribe: [order.placed], publish: [order.packed]}
  code:
    inline: |
      import math

      from hivelet import Agent, Context, Event

      agent = Agent()


      @agent.on("order.placed")
      async def pack(ctx: Context, event: Event, count: int) -> None:
          await ctx.publish("order.packed", {"boxes": math.ceil(count / 6)}, subject=event.subject)
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: ledger
spec:
  description: Notes all that happens to an order.
  events: {subscribe: ["order.*"]}
  code:
    inline: |
      from hivelet import Agent, Context, Event

      agent = Agent()


      @agent.on("order.*")
      async def note(ctx: Context, event: Event) -> None:
          await ctx.progress(f"Noted {event.data}")
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: honey-order
spec:
  agent: shop
  input: {item: honey, count: 14}
