apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: editor
spec:
  description: Finds the commonest words of a text, a paragraph at a time.
  agents: [editor, cleaner, counter]
  code:
    inline: |
      from collections import Counter

      from hivelet import Agent
      from hivelet.patterns import Worker

      agent = Agent()


      @agent.task
      async def main(ctx: Worker, text: str) -> dict[str, int]:
          paragraphs = text.split("\n\n")
          if len(paragraphs) == 1:
              return await ctx.sequence(["cleaner", "counter"], text)
          # `total` is this task's state. After a crash or a long wait, the replay builds it again.
          total = Counter()
          for counts in await ctx.parallel(("editor", each) for each in paragraphs):
              total.update(counts)
          return dict(total.most_common(2))
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: cleaner
spec:
  description: Lowers a text, and drops its punctuation.
  code:
    inline: |
      import re

      from hivelet.patterns import Tool


      @Tool
      def agent(text: str) -> str:
          return " ".join(re.findall(r"\w+", text.lower()))
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: counter
spec:
  description: Counts words.
  code:
    inline: |
      from collections import Counter

      from hivelet.patterns import Tool


      @Tool
      def agent(text: str) -> dict[str, int]:
          return Counter(text.split())
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: commonest
spec:
  agent: editor
  goal: "Bees make honey.\n\nBees like bees, and bears like honey, honey, honey!"
