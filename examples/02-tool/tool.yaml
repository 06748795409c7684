apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: convert
spec:
  description: Converts a length from one unit to another.
  code:
    inline: |
      from typing import Literal

      from hivelet.patterns import Tool

      Unit = Literal["m", "km", "ft", "mi"]
      METRES = {"m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344}


      @Tool
      def agent(length: float, unit: Unit, to: Unit = "m") -> float:
          return round(length * METRES[unit] / METRES[to], 3)
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: marathon
spec:
  agent: convert
  input: {length: 42.195, unit: km, to: mi}
