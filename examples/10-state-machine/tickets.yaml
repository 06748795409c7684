# The StateMachine pattern. A ticket waits for days, with no worker.
#   hivelet dev examples/10-state-machine &
#   hivelet events publish ticket.opened '{"title": "No sound"}' --subject 7
#   hivelet events publish ticket.answered '{"by": "ada"}' --subject 7
#   hivelet events publish ticket.rated '{"stars": 5}' --subject 7
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: tickets
spec:
  description: Follows a support ticket until it is closed.
  events: {subscribe: ["ticket.*"], publish: [alert.ticket]}
  code:
    inline: |
      from hivelet.patterns import State, StateMachine, Transition

      DAY = 86_400


      async def raise_alert(ctx, ticket: str, title: str):
          await ctx.publish("alert.ticket", {"title": title}, subject=ticket)


      def note_helper(event) -> dict:
          return {"helper": event.data["by"]}


      agent = StateMachine(
          started_by="ticket.opened",
          key="ticket",
          start="open",
          states={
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
