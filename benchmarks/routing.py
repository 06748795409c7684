"""Routing by examples alone, through a real swarm: `routing.py CLINC_JSON [BANKING_FOLDER] [--validation]`.

CLINC150 is `data/data_full.json` of github.com/clinc/oos-eval (Larson et al., CC BY 3.0). Banking77 is `banking_data/`
of github.com/PolyAI-LDN/task-specific-datasets (Casanueva et al., CC BY 4.0).
"""

import argparse
import asyncio
import csv
import json
import random
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.resources.manifests import load

DRAWS, INTENTS, EXAMPLES, OVERLAP = 20, 10, 5, 10
CODE = "from hivelet import Agent\nagent = Agent()\nagent.task(name='main')(lambda: None)"
Labelled = dict[str, list[str]]


def by_intent(rows: Iterable[Sequence[str]]) -> Labelled:
    grouped = defaultdict(list)
    for text, intent in rows:
        grouped[intent].append(text)
    return grouped


def project(folder: Path, examples: Sequence[list[str]]) -> Project:
    def manifest(kind: str, name: str, **spec: object) -> object:
        return {"apiVersion": "hivelet.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}

    members = [
        manifest(
            "Agent", f"m{index}", code={"inline": CODE}, skills=[{"id": "it", "description": "It.", "examples": own}]
        )
        for index, own in enumerate(examples)
    ]
    (path := folder / "swarm.yaml").write_text(
        yaml.safe_dump_all([*members, manifest("Swarm", "desk", agentSelector={})])
    )
    return Project(load([path]))


async def route(runs: Runs, text: str) -> tuple[str | None, float]:
    """Where it went, and the milliseconds from its submission until that was stored."""
    begun, took = time.perf_counter(), 0.0
    await runs.submit(Submission(id := uuid.uuid4().hex, "desk", USER, {"text": text}, chat=True))
    async for _, view in runs.follow(id):
        took = took or (view.route and (time.perf_counter() - begun) * 1000) or 0
    assert view.route
    assert view.state == "completed", view.outcome
    return view.route.to, took


async def score(title: str, train: Labelled, test: Labelled, outside: Sequence[str], seeds: range) -> None:
    rates, times = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        async with platform.start(project(Path(folder), [["A start."]] * INTENTS), print) as started:
            for seed in seeds:
                draw = random.Random(seed)
                intents = draw.sample(sorted(train), INTENTS)
                examples = [draw.sample(train[intent], EXAMPLES) for intent in intents]
                await started.gateway.publisher.publish(project(Path(folder), examples).catalog("default"))
                runs = await started.runs("default")
                asked = [
                    (f"m{index}", await route(runs, text)) for index, each in enumerate(intents) for text in test[each]
                ]
                times += [took for _, (_, took) in asked]
                rates["routed"].append(statistics.mean(to is not None for _, (to, _) in asked))
                rates["of those rightly"].append(statistics.mean(to == right for right, (to, _) in asked if to))
                strays = []
                # These are not timed, so they may overlap.
                for start in range(0, len(outside), OVERLAP):
                    routes = await asyncio.gather(*(route(runs, text) for text in outside[start : start + OVERLAP]))
                    strays += [to is not None for to, _ in routes]
                if strays:
                    rates["out-of-scope routed"].append(statistics.mean(strays))
    for name, values in rates.items():
        print(f"{title}, {name}: {statistics.mean(values):.2%} ({min(values):.1%} to {max(values):.1%})")
    print(f"{title}, time: median {statistics.median(times):.1f} ms, p99 {statistics.quantiles(times, n=100)[98]:.1f}")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clinc", type=Path)
    parser.add_argument("banking", type=Path, nargs="?")
    parser.add_argument("--validation", action="store_true", help="Other requests and draws, for choosing thresholds.")
    given = parser.parse_args()
    data, part = json.loads(given.clinc.read_bytes()), "val" if given.validation else "test"
    seeds = range(1_000, 1_000 + DRAWS) if given.validation else range(DRAWS)
    await score(
        "CLINC150", by_intent(data["train"]), by_intent(data[part]), [text for text, _ in data[f"oos_{part}"]], seeds
    )
    if given.banking:
        parts = []
        for name in ("train.csv", "test.csv"):
            with (given.banking / name).open(encoding="utf-8", newline="") as stream:
                parts.append(by_intent(list(csv.reader(stream))[1:]))
        await score("Banking77", parts[0], parts[1], [], seeds)


if __name__ == "__main__":
    asyncio.run(main())
