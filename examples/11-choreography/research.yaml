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
  name: researcher
spec:
  description: Looks things up, and works out what follows.
  agentSelector: {matchLabels: {source: research}}
  code:
    inline: |
      from hivelet.patterns import Choreographer

      agent = Choreographer(max_actions=6, context="Look each figure up, and never guess one.")
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: almanac
  labels: {source: research}
spec:
  description: Gives a planet's diameter in km and the length of its year in days.
  code:
    inline: |
      from typing import Literal

      from hivelet.patterns import Tool

      PLANETS = {"Mercury": (4_879, 88), "Venus": (12_104, 225), "Earth": (12_756, 365), "Mars": (6_792, 687)}


      @Tool
      def agent(planet: Literal[tuple(PLANETS)]) -> dict[str, int]:
          return dict(zip(["diameterKm", "yearDays"], PLANETS[planet]))
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: divider
  labels: {source: research}
spec:
  description: Divides one number by another.
  code:
    inline: |
      from hivelet.patterns import Tool


      @Tool
      def agent(dividend: float, divisor: float) -> float:
          return round(dividend / divisor, 2)
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: years
spec:
  agent: researcher
  goal: How many times as long as Mercury's year is that of Mars?
