apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: tickets
spec:
  description: Follows a support ticket until it is closed.
  events: {subscribe: ["ticket.*"], publish: [alert.ticket, refund.approved]}
  code:
    inline: |
      from hivelet.patterns import State, StateMachine, Transition

      DAY = 86_400


      async def raise_alert(ctx, ticket: str, title: str):
          await ctx.publish("alert.ticket", {"title": title}, subject=ticket)


      def note_helper(event) -> dict:
          return {"helper": event.data["by"]}


      async def ask_for_approval(ctx, title: str, refund: float) -> dict:
          try:
              answer = await ctx.ask(f"Refund {refund:g} for '{title}'? Say yes or no.", timeout=3 * DAY)
          except TimeoutError:
              answer = "no"
          return {"approved": str(answer).lower() == "yes"}


      async def order_refund(ctx, ticket: str, refund: float):
          await ctx.publish("refund.approved", {"amount": refund}, subject=ticket)


      agent = StateMachine(
          started_by="ticket.opened",
          key="ticket",
          start="new",
          states={
              "new": State(Transition("review", when=lambda refund=0: refund > 0), Transition("open")),
              "review": State(
                  Transition("refunded", when=lambda approved: approved),
                  Transition("declined"),
                  action=ask_for_approval,
              ),
              "refunded": State(action=order_refund),
              "declined": State(),
              "open": State(Transition("answered", on="ticket.answered"), Transition("late", after=2 * DAY)),
              "late": State(Transition("answered", on="ticket.answered"), action=raise_alert),
              "answered": State(
                  Transition("closed", on="ticket.rated", when=lambda event: event.data["stars"] >= 3),
                  Transition("open", on="ticket.rated"),
                  Transition("closed", after=7 * DAY),
                  action=note_helper,
              ),
              "closed": State(),
          },
      )
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: broken-jar
spec:
  agent: tickets
  input: {ticket: "6", title: Broken jar, refund: 40}
