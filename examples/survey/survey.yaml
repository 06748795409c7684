# Zombies survey a folder in parallel, and a long-running agent merges what they found. No model is needed.
#   hivelet run examples/survey --file FOLDER --out out
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: editor
spec:
  description: Merges findings about files into one report.
  code:
    inline: |
      import json
      from collections import Counter

      from hivelet import Agent, Context

      agent = Agent()


      def table(title, heads, rows):
          cell = lambda value: f"{value:,}" if isinstance(value, int) else value.replace("|", "\\|")
          lines = ["| " + " | ".join(map(cell, row)) + " |" for row in [heads, ["---"] * len(heads), *rows]]
          return f"## {title}\n\n" + "\n".join(lines) if rows else ""


      @agent.task
      async def main(ctx: Context) -> str:
          shards = sorted(ctx.files.glob("inputs/analyse/*/findings.json"))
          files = [file for shard in shards for file in json.loads(shard.read_text())]
          await ctx.progress(f"Merging {len(shards)} sets of findings")

          count, lines, copies = Counter(), Counter(), {}
          for file in files:
              count[file["kind"]] += 1
              lines[file["kind"]] += file["lines"]
              copies.setdefault(file["sha256"], []).append(file["path"])
          longest = sorted(files, key=lambda file: (-file["lines"], file["path"]))[:10]
          notes = sorted((file["path"], *note) for file in files for note in file["notes"])
          twins = sorted([", ".join(sorted(paths))] for paths in copies.values() if len(paths) > 1)

          summary = f"{len(files):,} files, {lines.total():,} lines of text, {len(notes):,} open notes."
          sections = [
              f"# Survey\n\n{summary}",
              table("By kind", ["Kind", "Files", "Lines"], [(k, count[k], n) for k, n in lines.most_common()]),
              table("Longest", ["File", "Lines"], [(file["path"], file["lines"]) for file in longest]),
              table("Identical files", ["Files"], twins),
              table("Open notes", ["File", "Line", "Note"], notes),
          ]
          report = "\n\n".join(filter(None, sections)) + "\n"
          (ctx.files / "outputs" / "report.md").write_text(report, encoding="utf-8")
          return summary
---
apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: surveyors
spec:
  description: Surveys a folder of files.
  agents: [editor]
  zombies:
    tools: [run_python]
    max: 4
---
apiVersion: hivelet.dev/v1alpha1
kind: Run
metadata:
  name: survey
spec:
  swarm: surveyors
  plan:
    - id: analyse
      forEach: [{shard: 0, of: 4}, {shard: 1, of: 4}, {shard: 2, of: 4}, {shard: 3, of: 4}]
      tool: run_python
      arguments:
        input: $item
        code: |
          import hashlib, json, re, sys
          from pathlib import Path

          part = json.load(sys.stdin)
          paths = sorted(path for path in Path("inputs").rglob("*") if path.is_file())
          findings = []
          for path in paths[part["shard"] :: part["of"]]:
              content = path.read_bytes()
              lines = [] if b"\0" in content else content.decode(errors="replace").splitlines()
              marks = (re.search(r"\b(TODO|FIXME)[:( ].*", line) for line in lines)
              findings.append({
                  "path": path.relative_to("inputs").as_posix(),
                  "kind": path.suffix.lower() or "(none)",
                  "lines": len(lines),
                  "sha256": hashlib.sha256(content).hexdigest(),
                  "notes": [(number, mark[0][:100]) for number, mark in enumerate(marks, 1) if mark],
              })
          Path("outputs/findings.json").write_text(json.dumps(findings))
    - id: merge
      agent: editor
      dependsOn: [analyse] # Their files arrive in inputs/analyse/INDEX/.
