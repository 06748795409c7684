"""Compares always using one model with matching, on the same tasks through a real swarm.

`compare.py MANIFESTS` takes CapabilityProfiles with scores and prices. Each row is `always:PROFILE`, `matched:LEVEL` or
`unchecked:LEVEL`, where LEVEL is the score that every task requires in its dimension. A dimension can have a level of
its own, as in `matched:0.25,reasoning=0.5`. `native:PROFILE` is a model with no reinforcement. Replies are cached, so
the same command resumes a run that was stopped.
"""

import argparse
import asyncio
import resource
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import real_models
from benchmarks.matching import shop
from benchmarks.matching.public import Functions, public_tasks
from benchmarks.matching.tasks import DIMENSIONS, Task, own_tasks
from benchmarks.reply_cache import caching
from hivelet.base.values import Json
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.manifests import load

_NO_NEEDS = "0.01"
_MAX_TOKENS = 512
_PROCESS_BYTES = 4 << 30


@dataclass(frozen=True)
class Result:
    kind: str
    right: bool
    tokens: int
    usd: float
    model: str


def _levels(written: str) -> dict[str, float]:
    level, *own = written.split(",")
    levels = dict.fromkeys(DIMENSIONS.values(), level) | dict(each.split("=") for each in own)
    return {dimension: float(each) for dimension, each in levels.items()}


async def results_of(row: str, profiles: Mapping[str, Json], tasks: Sequence[Task], servers: Json) -> list[Result]:
    how, _, which = row.partition(":")
    is_matched = how in ("matched", "unchecked")
    models, levels = (
        (list(profiles.values()), _levels(which)) if is_matched else ([profiles[which]], _levels(_NO_NEEDS))
    )
    if how == "native":
        # With full marks, a model has no gap, and gets no help.
        models = [{**models[0], "spec": {**models[0]["spec"], "capabilities": {"toolUsage": 1}}}]
    if how != "matched":
        tasks = [replace(task, fields=task.fields | {"check": None}) for task in tasks]
    tools, choice = ["run_python", "shop/*", "api/*"], {"checkAnswers": how == "matched"}
    zombies = {"tools": tools, "mcpServers": servers, "warm": 1, "model": choice}
    swarm, found = real_models.manifest("Swarm", "team", zombies=zombies, budget={"seconds": 1_800, "turns": 8}), []
    async with real_models.started([swarm, *models]) as hive:
        for task in tasks:
            shop.CALLS.clear()
            view = await real_models.finished(hive, "team", {}, [task.planned(levels)])
            assert view.outcome
            right = not view.outcome.error and task.is_right(view.outcome.value)
            found.append(Result(task.kind, right, view.tokens, view.usd, view.tasks[-1].model or ""))
            said = repr(view.outcome.error or view.outcome.value)
            print(row, found[-1], shop.CALLS, said[:100], view.tasks[-1].fallback_reasons, file=sys.stderr, flush=True)
    return found


def table_row(title: str, results: list[Result]) -> str:
    kinds = {each.kind: [other for other in results if other.kind == each.kind] for each in results}
    return real_models.table_row(
        title,
        f"{sum(each.right for each in results)} of {len(results)}",
        f"{sum(each.tokens for each in results):,}",
        f"${sum(each.usd for each in results):.4f}",
        ", ".join(
            f"{kind} {sum(e.right for e in own)} (${sum(e.usd for e in own):.4f})" for kind, own in kinds.items()
        ),
        ", ".join(f"{model} {count}" for model, count in Counter(each.model for each in results).items()),
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("rows", nargs="+")
    parser.add_argument("--public", type=Path, metavar="FOLDER", help="Draw the tasks from public sets: see public.py.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=25, help="How many tasks to draw from each public set.")
    parser.add_argument("--kind", action="append", help="Run all the tasks of this kind, and no others.")
    parser.add_argument("--cache", type=Path, default=real_models.CACHE)
    given, functions = parser.parse_args(), Functions()
    # A model's program may fill a list without end, and local mode has no pod whose limit would stop it.
    resource.setrlimit(resource.RLIMIT_DATA, (_PROCESS_BYTES, _PROCESS_BYTES))
    tasks = public_tasks(given.public, given.seed, given.each, functions) if given.public else own_tasks()
    if given.kind:
        tasks = [task for task in tasks if task.kind in given.kind]
    elif not given.public:
        tasks = [task for index, task in enumerate(tasks) if task.kind != "tools" or index % 2 == 0]
    async with AsyncExitStack() as stack:
        profiles = {
            each.name: each.plain() for each in load([given.manifests]).resources if isinstance(each, ProfileResource)
        }
        for model in (each["spec"]["model"] for each in profiles.values()):
            model["baseUrl"] = await stack.enter_async_context(caching(model["baseUrl"], given.cache))
            model["parameters"] |= {"max_tokens": _MAX_TOKENS, "timeout": 900}
        servers = [
            {"name": name, "url": await stack.enter_async_context(real_models.serving_tools(server))}
            for name, server in (("shop", shop.server), ("api", functions))
        ]
        for row in given.rows:
            print(table_row(row, await results_of(row, profiles, tasks, servers)), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
