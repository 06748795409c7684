# Run it:  hivelet run .
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: reporter
spec:
  description: Turns word counts into a report.
  code:
    inline: |
      from hivelet import Agent, Context

      agent = Agent()

      @agent.step()
      async def total(counts: list) -> int:
          return sum(int(count["stdout"]) for count in counts)

      @agent.step(depends_on=["total"])
      async def report(total: int, counts: list, ctx: Context) -> str:
          summary = f"{total} words in {len(counts)} lines."
          (ctx.files / "outputs" / "report.txt").write_text(summary + "\n")
          return summary
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: team
spec:
  description: Counts words.
  agents: [reporter]
  zombies:
    tools: [read_file, write_file, list_files, run_python]
    max: 4
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: count-words
spec:
  swarm: team
  input:
    lines:
      - A swarm takes a goal
      - and its zombies do the work
  # Without a plan, a model writes one:  hivelet run . --goal "..." --model MODEL
  plan:
    - id: count # Each line gets a throwaway zombie.
      forEach: $input.lines
      tool: run_python
      arguments:
        input: $item
        code: |
          import json, sys
          print(len(json.load(sys.stdin).split()))
    - id: report # The long-running agent reports once all the zombies are done.
      agent: reporter
      input:
        counts: $count.result
