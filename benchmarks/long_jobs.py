"""Times the turns of a long loop, the start of a worker that opens no document, and the calls of a sandbox."""

import asyncio
import json
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

import psutil
import uvloop

from benchmarks.figures import mebibytes, rounded, row, spread
from hivelet.resources.pools import WorkerPool
from tests.support.local_mode import running
from tests.support.manifests import ECHO, agent, profile
from tests.support.servers.model import calls, serving_model
from tests.support.waiting import until

TURNS, WINDOW, AROUND, ROUNDS = 500, 32_000, 25, 11
READER = """
@agent.tool(read_only=True)
def page(number: int) -> str:
    return (f"Page {number} lists the parcels that left the depot on that day, one by one. " * 300)[:20_000]
"""
COMMANDS = """
@agent.task
async def main(ctx, tool: str, args: dict):
    times = []
    for _ in range(10):
        begun = await ctx.step(time.time)
        await ctx.tool(tool, **args)
        times.append(await ctx.step(time.time) - begun)
    return times
"""


async def loop(folder: Path) -> None:
    """A turn's cost is the time from one of the model's replies to its next request, which is all Hivelet's."""
    times: list[float] = []
    summaries, longest = 0, 0

    def script(request: dict[str, Any]) -> Any:
        nonlocal summaries, longest
        longest = max(longest, len(json.dumps(request["messages"])))
        model.requests.clear()
        if "tools" not in request:
            summaries += 1
            return "The pages so far list parcels. " * 40
        times.append(time.perf_counter())
        return calls("page", number=len(times)) if len(times) <= TURNS else "Done."

    async with serving_model() as model:
        model.script = script
        reader = agent("a", READER, budget={"turns": TURNS + 1})
        async with running(folder, reader, profile(model.url, contextTokens=WINDOW)) as hive:
            run = await hive.run("a", {"text": "Read every page."}, chat=True)
    assert run.result == "Done.", run.error

    def cost(last: int, turns: int = AROUND) -> float:
        return 1000 * (times[last] - times[last - turns]) / turns

    row("Turns 26 to 50", f"{rounded(cost(50))} ms")
    row("Turns 476 to 500", f"{rounded(cost(TURNS))} ms")
    row("The slowest 25 turns in a row", f"{rounded(max(map(cost, range(50, TURNS + 1))))} ms")
    row("All turns", f"{rounded(cost(TURNS, TURNS - 1))} ms")
    print(f"{summaries} summaries. The longest prompt had {longest:,} characters.")


async def start(folder: Path) -> None:
    """The worker is killed, and timed from its replacement's start until that has answered."""
    seconds, memory, key = [], [], ("default", WorkerPool.parse("a"))
    async with running(folder, agent("a", ECHO)) as hive:
        children = hive.started.supervisor.children
        for _ in range(ROUNDS):
            await hive.run("a")
            # The supervisor replaces a worker without a pause only if it has run for a while.
            await asyncio.sleep(5.1)
            old = children[key]
            hive.worker("a").kill()
            await until(lambda old=old: children[key] is not old, every=0.001)
            begun = time.perf_counter()
            await hive.run("a")
            seconds.append(time.perf_counter() - begun)
            helpers = sum(each.memory_full_info().uss for each in hive.worker("a").children()) / 2**20
            memory.append(mebibytes(hive.worker("a")) + helpers)
    row("A worker's start", spread(seconds, "s"))
    row("Its memory", spread(memory, "MiB"))


async def sandbox(folder: Path) -> None:
    async with running(folder, agent("a", COMMANDS, sandbox={})) as hive:
        for tool, args in (("run_shell", {"command": "true"}), ("run_python", {"code": "1"})):
            id = await hive.submit("a", {"tool": tool, "args": args}, chat=True)
            await hive.answer(await hive.question(id))
            first, *later = (await hive.result(id)).result
            row(
                f"`{tool}`: the first call, and the later ones",
                f"{rounded(first)} s",
                f"{rounded(1000 * mean(later))} ms",
            )
        pod: psutil.Process = max(hive.zombies("a"), key=lambda each: each.create_time())
        row("A sandbox's memory, with its kernel", f"{rounded(mebibytes(pod, *pod.children()))} MiB")


async def main() -> None:
    for part in (loop, start, sandbox):
        with tempfile.TemporaryDirectory() as folder:
            await part(Path(folder))


if __name__ == "__main__":
    uvloop.run(main())
