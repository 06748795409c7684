apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: hello
spec:
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()


      @agent.task
      async def main(text: str) -> str:
          return f"Hello, {text}!"
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: hello-world
spec:
  agent: hello
  goal: world
