apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata: {name: research}
spec:
  instructions: >-
    Give each source that the goal names to the researcher, as a task of its own with onError continue.
    If a source points to another one, have that read too. The writer then writes the report from all the findings.
  agents: [researcher, writer]
  planner: {rounds: 3}
  budget: {tasks: 20}
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: researcher}
spec:
  description: Reads one source, and reports what it says. Name that one source in the instruction.
  code:
    inline: |
      from hivelet import Agent, HiveletError

      agent = Agent()

      # These stand in for a search engine or a database. The ferry's site is down.
      SOURCES = {
          "rail": "The train to Varnholm takes 3 hours and costs 42 euros. For a night service, see the source sleeper.",
          "coach": "The coach to Varnholm takes 5 hours and costs 19 euros.",
          "ferry": None,
          "sleeper": "The sleeper to Varnholm leaves at 23:10 and costs 55 euros, with a bed.",
      }

      @agent.task
      async def main(text: str) -> str:
          wanted = text.rpartition("Your task:")[2].lower()
          name = min((name for name in SOURCES if name in wanted), key=wanted.index, default=None)
          if name is None:
              raise HiveletError("NoSuchSource", "There is no source of that name.")
          if SOURCES[name] is None:
              raise HiveletError("SourceDown", f"The site of the {name} does not answer.")
          return SOURCES[name]
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata: {name: writer}
spec:
  description: Writes the report from the findings of the tasks that it depends on.
  instructions: Write a short report. Use only the results that you are given, and make nothing up.
---
apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata: {name: gpt}
spec:
  model: {name: openai/gpt-6-luna}
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata: {name: trip}
spec:
  swarm: research
  goal: Report on the ways to get to Varnholm. Read the sources rail, coach and ferry.
