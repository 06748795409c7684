"""Always the smallest model, always the largest, and the matched one, on the same tasks through a real swarm.

`compare.py MANIFESTS` takes CapabilityProfiles with scores and prices. The smallest is the cheapest.
With `--tools NAME`, that profile does the tool tasks natively and then reinforced.
"""

import argparse
import asyncio
import random
import re
import socket
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.matching import shop
from hivelet.base import web
from hivelet.base.values import Json, as_text
from hivelet.cli.commands.project.run import follow
from hivelet.cli.output.task_tree import Display
from hivelet.gateway.core.runs import Submission
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.manifests import load
from hivelet.resources.spec.plan import PlanTask

TASKS: dict[str, list[Json]] = yaml.safe_load(Path(__file__).with_name("tasks.yaml").read_bytes())
TOOLS = {"code": ["run_python"], "tools": ["shop/*"]}
TYPES = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True)
class Result:
    kind: str
    right: bool
    tokens: int
    usd: float
    seconds: float
    model: str


def schema_of(data: Json) -> Json:
    if isinstance(data, dict):
        fields = {name: schema_of(value) for name, value in data.items()}
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    return {"type": "array", "items": schema_of(data[0])} if isinstance(data, list) else {"type": TYPES[type(data)]}


def planned(kind: str, task: Json) -> PlanTask:
    text = task["ask"]
    if "document" in task:
        draw = random.Random(text)
        lines = [
            f"Truck {draw.randint(1, 99)} {draw.choice(['left', 'reached'])} dock {draw.randint(1, 9)} "
            f"with {draw.randint(2, 40)} crates of {draw.choice(['tiles', 'paper', 'rice', 'cable', 'soap'])}."
            for _ in range(task["document"])
        ]
        lines.insert(draw.randrange(len(lines)), task["fact"])
        text = "\n".join([*lines, "", text])
    output = schema_of(task["data"]) if "data" in task else None
    return PlanTask(id="task", instruction=text, tools=TOOLS.get(kind), requires=task["requires"], output=output)


def is_right(task: Json, result: Json) -> bool:
    text = as_text(result).lower()
    if "data" in task:
        return text == as_text(task["data"]).lower()
    if "number" in task:
        numbers = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)
        return bool(numbers) and float(numbers[-1].replace(",", "")) == task["number"]
    words = re.findall(r"\w+", text)
    called = [task["call"]] if "call" in task else []
    return task["has"] in words and task.get("lacks") not in words and called == shop.CALLS


async def attempt(started: platform.LocalPlatform, kind: str, task: Json) -> Result:
    runs, begun = await started.runs("default"), time.perf_counter()
    shop.CALLS.clear()
    await runs.submit(Submission(id := uuid.uuid4().hex, "team", USER, {}, plan=[planned(kind, task)]))
    view = await follow(started, "default", id, Display(quiet=True), yes=True)
    assert view.outcome
    if view.outcome.error and view.outcome.error.reason == "ModelError":
        sys.exit(view.outcome.error.message)
    right = not view.outcome.error and is_right(task, view.outcome.value)
    result = Result(kind, right, view.tokens, view.usd, time.perf_counter() - begun, view.tasks[-1].model or "")
    print(result, shop.CALLS, repr(view.outcome.error or view.outcome.value)[:200], file=sys.stderr, flush=True)
    return result


async def arm(profiles: Sequence[Json], tasks: Mapping[str, list[Json]], tools_url: str) -> list[Result]:
    """Each arm starts with nothing learnt."""
    zombies = {"tools": ["run_python", "shop/*"], "mcpServers": [{"name": "shop", "url": tools_url}], "warm": 1}
    head = {"apiVersion": "hivelet.dev/v1alpha1", "kind": "Swarm", "metadata": {"name": "team"}}
    with tempfile.TemporaryDirectory() as folder:
        swarm = {**head, "spec": {"zombies": zombies, "budget": {"seconds": 600}}}
        (path := Path(folder, "all.yaml")).write_text(yaml.safe_dump_all([swarm, *profiles]))
        async with platform.start(Project(load([path])), print) as started:
            return [await attempt(started, kind, task) for kind, own in tasks.items() for task in own]


def row(title: str, results: list[Result]) -> str:
    right = sum(each.right for each in results)
    by_kind = Counter(each.kind for each in results if each.right)
    cells = [
        title,
        f"{right} of {len(results)}",
        f"{sum(each.tokens for each in results):,}",
        f"{sum(each.seconds for each in results):.0f} s",
        f"${sum(each.usd for each in results):.4f}",
        ", ".join(f"{kind} {count}" for kind, count in by_kind.items()),
        ", ".join(f"{model} {count}" for model, count in Counter(each.model for each in results).items()),
    ]
    return f"| {' | '.join(cells)} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("--tools", metavar="NAME")
    given = parser.parse_args()
    found = [each for each in load([given.manifests]).resources if isinstance(each, ProfileResource)]
    found.sort(key=lambda each: each.spec.initial_profile(each.name).usd or 0)
    profiles = {each.name: each.plain() for each in found}
    if given.tools:
        own, tasks = profiles[given.tools], {"tools": TASKS["tools"]}
        # With full marks, a model has no gap, and gets no help.
        native = {**own, "spec": {**own["spec"], "capabilities": {"toolUsage": 1}}}
        arms = {"Native": [native], "Reinforced": [own]}
    else:
        every, tasks = list(profiles.values()), {**TASKS, "tools": TASKS["tools"][::2]}
        arms = {"Always smallest": every[:1], "Always largest": every[-1:], "Matched": every}
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        await stack.enter_async_context(web.serving(shop.server.streamable_http_app(), listener, 0, None))
        await stack.enter_async_context(shop.server.session_manager.run())
        for title, models in arms.items():
            print(row(title, await arm(models, tasks, f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
