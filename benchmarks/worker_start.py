"""How long a worker takes from `exec` to asking for its first task, and how much memory it holds after work."""

import asyncio
import os
import platform
import statistics
import tempfile
import time
import uuid
from pathlib import Path

import psutil

from hivelet.children import start_worker
from hivelet.engine.runs import Submission
from hivelet.link.settings import WorkerSettings
from hivelet.local import hive
from hivelet.local.project import USER, Project
from hivelet.metrics import REGISTRY
from hivelet.resources.catalog import Role, Seat
from hivelet.resources.manifests import load

ROUNDS = 20
TASKS = 20
SEAT = Seat("greeter", Role.AGENT)


def takes() -> float:
    return REGISTRY.get_sample_value("hivelet_link_requests_total", {"op": "take"}) or 0


async def measure(started: hive.Hive, folder: Path) -> tuple[float, float]:
    settings = WorkerSettings(gateway_url=started.url, token_file=folder / "token")
    settings.token_file.write_text(started.tokens.for_worker("default", SEAT))
    before, begun = takes(), time.perf_counter()
    worker = await start_worker(folder, settings.environment())
    while takes() == before:
        await asyncio.sleep(0.002)
    seconds = time.perf_counter() - begun
    runs = await started.runs("default")
    for _ in range(TASKS):
        submission = Submission(uuid.uuid4().hex, SEAT.owner, USER, {"text": "bo"})
        await runs.submit(submission)
        outcome = (await runs.until_halted(submission.id)).outcome
        assert outcome is not None
        assert outcome.value == "Hello, Bo!"
    mebibytes = psutil.Process(worker.pid).memory_info().rss / 2**20
    await worker.kill()
    await asyncio.sleep(0.1)
    return seconds, mebibytes


async def main() -> None:
    project = Project(load([Path(__file__).parents[1] / "examples/03-step-graph"]))
    async with hive.start(project, print) as started:
        while not takes():
            await asyncio.sleep(0.01)
        # The supervisor's own worker would share the tasks, so it is frozen, and only the measured one works.
        own = psutil.Process(started.supervisor.children["default", SEAT].pid)
        own.suspend()
        runs = await started.runs("default")
        await runs.submit(Submission("for-the-frozen-worker", SEAT.owner, USER, {"text": ""}))
        await asyncio.sleep(0.2)
        await runs.cancel("for-the-frozen-worker", USER.name)
        with tempfile.TemporaryDirectory() as folder:
            rounds = [await measure(started, Path(folder)) for _ in range(ROUNDS)]
    print(f"{ROUNDS} rounds on {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for title, unit, values in zip(
        ("Ready for a task", "Resident"), ("s", "MiB"), zip(*rounds, strict=True), strict=True
    ):
        print(f"{title}: median {statistics.median(values):.3g} {unit}, from {min(values):.3g} to {max(values):.3g}")


if __name__ == "__main__":
    asyncio.run(main())
