"""What a wake costs: one child's end among many siblings, and an event for a state machine as it ages."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import mean, median
from typing import Any

import psutil
import uvloop

from benchmarks.figures import rounded, row
from tests.support.local_mode import running
from tests.support.manifests import agent, resource

ENDS, EVENTS = 15, 5_000
PARENT = """
import hivelet.limits
hivelet.limits.STAY_SECONDS = {stay}

@agent.task
async def main(ctx, children: int):
    async def call(number):
        await ctx.progress(await ctx.call("child", str(number)))

    await asyncio.gather(*map(call, range(children)))
"""
CHILD = """
@agent.task
async def main(ctx, text: str):
    await ctx.wait_for("go", subject=text)
    return text
"""
MACHINE = """
from hivelet.patterns import State, StateMachine, Transition

def count(n: int = 0):
    return {"n": n + 1}

counting = State(Transition("counting", on="go"), action=count)
agent = StateMachine(start="counting", key="id", states={"counting": counting})
"""
GO = {"subscribe": ["go"]}


async def until(hive: Any, run: str, holds: Callable[[Any], bool]) -> None:
    while not holds(await hive.runs.view(run, tasks=True)):
        await asyncio.sleep(0.2)


async def progress_after(hive: Any, run: str, action: Awaitable[object]) -> float:
    """Returns the milliseconds from an action to the run's next progress message."""
    after, begun = (await hive.runs.view(run)).logged, time.perf_counter()
    await action
    async for updates, _ in hive.runs.follow(run, after=after):
        if any(each.kind == "progress" for each in updates):
            break
    return (time.perf_counter() - begun) * 1000


async def scripts(hive: Any) -> int:
    return int((await hive.started.gateway.engine.database.redis.info("commandstats"))["cmdstat_evalsha"]["calls"])


def cpu() -> float:
    """Of the gateway, Redis and the workers together, in milliseconds."""
    own = psutil.Process()
    return 1000 * float(sum(sum(each.cpu_times()[:2]) for each in (own, *own.children())))


async def child_end(folder: Path, children: int, stay: float) -> tuple[float, float, float]:
    """Returns the time until the parent has heard, and the scripts and the CPU time until it has come to rest again."""
    parent = agent("parent", PARENT.format(stay=stay), agents=["child"], budget={"tasks": children})
    async with running(folder, parent, agent("child", CHILD, events=GO)) as hive:
        run, times = await hive.submit("parent", {"children": children}), []
        await until(hive, run, lambda view: [each.state for each in view.tasks[1:]] == ["parked"] * children)
        await asyncio.sleep(2)
        before = await scripts(hive), cpu()
        for number in range(ENDS):
            times.append(await progress_after(hive, run, hive.post("go", str(number))))
            await asyncio.sleep(2)
        return median(times), (await scripts(hive) - before[0]) / ENDS, (cpu() - before[1]) / ENDS


async def machine(folder: Path) -> None:
    async with running(folder, resource("Agent", "machine", code={"inline": MACHINE}, events=GO)) as hive:
        run, sent = await hive.submit("machine", {"id": "one"}), 0
        for age in (0, EVENTS // 10, EVENTS):
            for _ in range(age - sent):
                await progress_after(hive, run, hive.post("go", "one"))
            times, sent = [], age + 40
            for _ in range(40):
                await until(hive, run, lambda view: view.state == "parked")
                times.append(await progress_after(hive, run, hive.post("go", "one")))
            row(f"A parked state machine's wake, after {age:,} events", f"{rounded(mean(times))} ms")


async def main() -> None:
    row("A child's end", "Among 100 siblings", "Among 1,000", "Ratio")
    for title, stay in (("the parent is still on its worker", 0.1), ("the parent has been parked", 0)):
        figures = []
        for children in (100, 1_000):
            with tempfile.TemporaryDirectory() as folder:
                figures.append(await child_end(Path(folder), children, stay))
        for name, few, many in zip(("Milliseconds", "Scripts", "CPU milliseconds"), *figures, strict=True):
            row(f"{name}, if {title}", rounded(few), rounded(many), f"{many / few:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        await machine(Path(folder))


if __name__ == "__main__":
    uvloop.run(main())
