apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: qwen3-8b
spec:
  model:
    name: ollama_chat/qwen3:8b
    baseUrl: http://localhost:11434 # In a cluster, the address of Ollama's Service.
    parameters: {temperature: 0.3}
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: butler
spec:
  description: Turns a wish into an event that some live agent handles.
  events: {publish: ["home.*"]}
  code:
    inline: |
      from hivelet import Agent, Context, HiveletError

      agent = Agent()


      @agent.task
      async def main(ctx: Context, text: str) -> dict:
          chosen = await ctx.registry.select_event(text)
          if not chosen:
              raise HiveletError("NoEventFits", "Nothing in this home can do that.")
          reply = await ctx.request(chosen.type, chosen.data, timeout=60)
          return {"event": chosen.type, "data": chosen.data, "reply": reply}
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: heating
spec:
  events: {subscribe: [home.heat]}
  code:
    inline: |
      from typing import Annotated

      from pydantic import Field

      from hivelet import Agent

      agent = Agent()


      @agent.on("home.heat")
      async def heat(room: str, celsius: Annotated[int, Field(ge=10, le=25)]) -> str:
          """Sets the temperature of a room."""
          return f"The {room} is set to {celsius} degrees."
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: lights
spec:
  events: {subscribe: [home.light]}
  code:
    inline: |
      from hivelet import Agent

      agent = Agent()


      @agent.on("home.light")
      async def switch(room: str, on: bool) -> str:
          """Switches the lamps of a room on or off."""
          return f"The lamps in the {room} are {'on' if on else 'off'}."
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: too-dark
spec:
  agent: butler
  goal: It is too dark to read in the kitchen.
