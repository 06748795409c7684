"""Hivelet and its peers, in turns. Takes the Pythons of abi-core-ai and of DBOS, and where to save the plot."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import uvloop
from matplotlib.figure import Figure
from redis.asyncio import Redis

from benchmarks.dev import Dev, dev
from benchmarks.figures import mebibytes, rounded, row, spread
from benchmarks.load import Endpoint, drive, result_of
from benchmarks.peer.postgres import postgres
from hivelet.base import children
from tests.support.manifests import resource
from tests.support.servers.programs import free_port

ROUNDS, CLIENTS = 9, 16
HERE = Path(__file__).parent
STEPS = resource("Agent", "steps", code={"inline": (HERE / "ours.py").read_text()})
UNITS = {"Three steps, p50": "ms", f"With {CLIENTS} clients": "a second", "An agent's memory": "MiB", "Its start": "s"}
QUIET = {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true", "LOG_TO_ARTIFACT_STORE": "false"}
NAMES, COLOURS = ["Hivelet", "abi-core-ai", "DBOS"], ["#e0a000", "#b8bec4", "#b8bec4"]

Round = tuple[float, float, float, float]


def check(text: str, task: Any) -> None:
    result = result_of(task)
    assert (json.loads(result) if isinstance(result, str) else result) == {"answer": text.upper().replace(" ", "-")}


async def measure(endpoint: Endpoint, begun: float, agent: Any) -> Round:
    """`agent` gives the process that was started at `begun`."""
    await drive(endpoint, check, 1)
    start = time.perf_counter() - begun
    await drive(endpoint, check, 50)
    # Hivelet's heartbeat process shares the interpreter's library with its worker, so only its own pages count.
    beside = [each for each in agent().children() if each.name() != "sh"]
    memory = mebibytes(agent()) + sum(each.memory_full_info().uss for each in beside) / 2**20
    times, _ = await drive(endpoint, check, 400)
    _, rate = await drive(endpoint, check, 1_000, CLIENTS)
    return median(times), rate, memory, start


async def theirs(python: str, program: str, *arguments: str) -> Round:
    with tempfile.TemporaryDirectory() as folder:
        port, begun = free_port(), time.perf_counter()
        command = [python, str(HERE / program), str(port), *arguments]
        child = await children.start(command, Path(folder), QUIET, subprocess.DEVNULL)
        try:
            return await measure(Endpoint(port, "/"), begun, lambda: psutil.Process(child.pid))
        finally:
            await child.kill()


async def ours(started: Dev) -> Round:
    """The supervisor replaces the worker at once. The pause keeps the first request from going to the dead one."""
    (worker,), begun = started.workers, time.perf_counter()
    worker.kill()
    await asyncio.sleep(0.05)
    return await measure(started.endpoint("steps"), begun, lambda: started.workers[0])


async def costs(started: Dev, clients: int, requests: int = 2_000) -> None:
    processes = (started.gateway, started.workers[0], started.redis)
    before = [sum(each.cpu_times()[:2]) for each in processes]
    await drive(started.endpoint("steps"), check, requests, clients)
    used = [sum(each.cpu_times()[:2]) - then for each, then in zip(processes, before, strict=True)]
    row(f"CPU of gateway, worker and Redis, at {clients}", *(f"{rounded(1000 * each / requests)} ms" for each in used))


async def traces(started: Dev, requests: int = 2_000) -> None:
    async with Redis(unix_socket_path=str(started.redis.net_connections("unix")[0].laddr)) as redis:
        before = await redis.info("all")
        await drive(started.endpoint("steps"), check, requests, CLIENTS)
        after = await redis.info("all")
    kept = (after["used_memory"] - before["used_memory"]) / 1024 / requests
    signals = (after["cmdstat_publish"]["calls"] - before["cmdstat_publish"]["calls"]) / requests
    scripts = (after["cmdstat_evalsha"]["calls"] - before["cmdstat_evalsha"]["calls"]) / requests
    print(f"A request leaves {rounded(kept)} KiB in Redis, runs {scripts:.1f} scripts and sends {signals:.1f} signals.")


def plot(figures: dict[str, Any], path: str) -> None:
    figure = Figure((12, 2.6), layout="constrained")
    for axes, (title, pair) in zip(figure.subplots(1, len(figures)), figures.items(), strict=True):
        middles = list(map(median, pair))
        whiskers = [[abs(end(values) - median(values)) for values in pair] for end in (min, max)]
        bars = axes.bar(NAMES, middles, yerr=whiskers, capsize=4, color=COLOURS)
        axes.bar_label(bars, list(map(rounded, middles)))
        axes.set(title=title, ylabel=UNITS[title], ymargin=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


async def main(abi: str, dbos: str, picture: str) -> None:
    async with dev(STEPS) as started, postgres() as database:
        await drive(started.endpoint("steps"), check, 50)
        idle = mebibytes(started.gateway, started.redis)
        rounds = [
            (await ours(started), await theirs(abi, "abi_steps.py"), await theirs(dbos, "dbos_steps.py", database))
            for _ in range(ROUNDS)
        ]
        for clients in (1, CLIENTS):
            await costs(started, clients)
        await traces(started)
    figures = {title: [[each[side][at] for each in rounds] for side in range(3)] for at, title in enumerate(UNITS)}
    row("Figure", *NAMES, *(f"Ratio to {name}" for name in NAMES[1:]))
    for title, (mine, *others) in figures.items():
        ratios = ([one / two for one, two in zip(mine, other, strict=True)] for other in others)
        row(title, *(spread(each, UNITS[title]) for each in (mine, *others)), *map(spread, ratios))
    own, peer, _ = map(median, figures["An agent's memory"])
    print(f"`hivelet dev` idles in {idle:.0f} MiB, and is the lighter from {idle // (peer - own) + 1:.0f} agents on.")
    plot(figures, picture)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
