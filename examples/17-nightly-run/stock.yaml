apiVersion: v1
kind: ConfigMap
metadata:
  name: stock
data:
  stock.csv: |
    item,held,wanted
    jars,40,200
    labels,500,300
    lids,120,200
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: stocktaker
spec:
  description: Says what has run low.
  scaling: {min: 0, max: 1, idleSeconds: 60} # No pod by day.
  code:
    inline: |
      import csv

      from hivelet import Agent, Context

      agent = Agent()


      @agent.task
      async def main(ctx: Context) -> str:
          rows = csv.DictReader((ctx.files / "inputs/stock.csv").read_text().splitlines())
          short = {row["item"]: int(row["wanted"]) - int(row["held"]) for row in rows}
          orders = [f"{count} {item}" for item, count in short.items() if count > 0]
          return f"Order {', '.join(orders) or 'nothing'}."
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: stocktake
spec:
  agent: stocktaker
  files: [{configMap: stock}]
  schedule: {cron: "0 2 * * *", timeZone: Europe/Paris, overlap: skip, history: 5}
