"""What a task that waits costs Redis, and how long a replay takes."""

import asyncio
import statistics
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import yaml

from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.local import platform
from hivelet.local.project import USER, Project
from hivelet.protocol.events import Event
from hivelet.resources.manifests import load

TASKS, ROUNDS = 10_000, 9
CODE = """
from hivelet import Agent

agent = Agent()

async def work(n):
    return {"n": n, "text": "x" * 100}

@agent.task
async def waits(ctx, id: str):
    return (await ctx.wait_for("order.paid", subject=id)).subject

@agent.task
async def replays(ctx, steps: int):
    total = sum([(await ctx.step(work, n))["n"] for n in range(steps)])
    await ctx.ask("Go on?")
    return total
"""


async def parked(runs: Runs, id: str) -> None:
    async for _, view in runs.follow(id):
        assert not view.state.ended, view.outcome
        if view.state is TaskState.PARKED:
            return


async def waiting(started: platform.LocalPlatform, runs: Runs) -> None:
    redis, slots = started.gateway.engine.database.redis, asyncio.Semaphore(200)

    async def start(id: str) -> None:
        async with slots:
            await runs.submit(Submission(id, "a", USER, {"id": id, "text": "x" * 250}, entry="waits"))
            await parked(runs, id)

    ids = [uuid.uuid4().hex for _ in range(TASKS)]
    await start(uuid.uuid4().hex)
    before = (await redis.info("memory"))["used_memory"]
    await asyncio.gather(*map(start, ids))
    grown = ((await redis.info("memory"))["used_memory"] - before) / TASKS / 1024
    held = await redis.zcard(started.gateway.engine.database.key("default", "leases"))
    worker = psutil.Process(next(iter(started.supervisor.children.values())).pid).memory_info().rss / 2**20
    print(f"{TASKS} waiting tasks: {grown:.1f} KiB of Redis each, {held} on the worker, which has {worker:.0f} MiB.")
    events = started.gateway.events_in(await started.gateway.engine.catalogs.get("default"))
    for id in ids[::100]:
        await events.post(Event(id=id, source="benchmark", type="order.paid", subject=id), USER)
        outcome = (await runs.until_halted(id)).outcome
        assert outcome
        assert outcome.value == id


async def replay(started: platform.LocalPlatform, runs: Runs, steps: int) -> None:
    approvals, times = started.gateway.approvals_in(await started.gateway.engine.catalogs.get("default")), []
    for _ in range(ROUNDS):
        await runs.submit(Submission(id := uuid.uuid4().hex, "a", USER, {"steps": steps}, entry="replays"))
        await parked(runs, id)
        question, begun = (await runs.view(id)).questions[0], time.perf_counter()
        await approvals.reply(question, {"text": "yes"}, {})
        outcome = (await runs.until_halted(id)).outcome
        times.append((time.perf_counter() - begun) * 1000)
        assert outcome
        assert outcome.value == sum(range(steps))
    print(f"A replay of {steps} steps: median {statistics.median(times):.1f} ms, {min(times):.1f} to {max(times):.1f}.")


async def main() -> None:
    spec = {"code": {"inline": CODE}, "events": {"subscribe": ["order.paid"]}}
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"apiVersion": "hivelet.dev/v1alpha1", "kind": "Agent", "metadata": {"name": "a"}, "spec": spec}
        (path := Path(folder, "agent.yaml")).write_text(yaml.safe_dump(manifest))
        async with platform.start(Project(load([path])), print) as started:
            runs = await started.runs("default")
            for steps in (100, 1_000):
                await replay(started, runs, steps)
            await waiting(started, runs)


if __name__ == "__main__":
    asyncio.run(main())
