"""Each kind of work at its usual size and at ten times it. Arguments pick the rows, by a word of their title."""

import asyncio
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from statistics import median
from typing import Any

import uvloop

from benchmarks.figures import rounded, row
from tests.support.local_mode import running
from tests.support.manifests import ECHO, agent, policy, rule, swarm

ROUNDS = 5
Job = Callable[[], Awaitable[None]]
Case = Callable[[Path, int], AbstractAsyncContextManager[Job]]
CASES: list[tuple[str, int, Case]] = []
STEPS = """
async def work(n):
    return n

@agent.task
async def main(ctx, steps: int):
    return sum([await ctx.step(work, n) for n in range(steps)])
"""
ANNOUNCES = """
@agent.task
async def main(ctx):
    await ctx.publish("news")
"""
HEARS = """
@agent.on("news")
async def hear():
    return "Heard."
"""


def case(title: str, usual: int) -> Callable[[Callable[[Path, int], AsyncIterator[Job]]], None]:
    return lambda set_up: CASES.append((title, usual, asynccontextmanager(set_up)))


def asking(hive: Any, to: str, input: Any, result: Any, times: int = 1, **more: Any) -> Job:
    async def job() -> None:
        for _ in range(times):
            outcome = (await hive.runs.until_halted(await hive.submit(to, input, **more))).outcome
            assert outcome.value == result, outcome.error

    return job


@case("100 runs, among so many agents", 50)
async def agents(folder: Path, size: int) -> AsyncIterator[Job]:
    others = [agent(f"other-{number}", ECHO, suspend=True) for number in range(size - 1)]
    async with running(folder, agent("a", STEPS), *others) as hive:
        yield asking(hive, "a", {"steps": 3}, 3, 100)


@case("A plan of tasks side by side", 100)
async def wide(folder: Path, size: int) -> AsyncIterator[Job]:
    plan = [{"id": f"t{n}", "agent": "a", "input": {"n": n}} for n in range(size)]
    async with running(folder, agent("a", ECHO), swarm(agents=["a"], budget={"tasks": size})) as hive:
        yield asking(hive, "team", {}, {f"t{n}": {"n": n} for n in range(size)}, plan=plan)


@case("A plan of tasks in a chain", 100)
async def chain(folder: Path, size: int) -> AsyncIterator[Job]:
    plan = [{"id": f"t{n}", "agent": "a", "input": {"n": f"$t{n - 1}.result.n" if n else 7}} for n in range(size)]
    async with running(folder, agent("a", ECHO), swarm(agents=["a"], budget={"tasks": size})) as hive:
        yield asking(hive, "team", {}, {"n": 7}, plan=plan)


@case("A task of steps", 100)
async def steps(folder: Path, size: int) -> AsyncIterator[Job]:
    async with running(folder, agent("a", STEPS)) as hive:
        yield asking(hive, "a", {"steps": size}, sum(range(size)))


@case("100 runs and a page of the list, with so many stored", 1_000)
async def stored(folder: Path, size: int) -> AsyncIterator[Job]:
    async with running(folder, agent("a", ECHO)) as hive:
        await asyncio.gather(*(asking(hive, "a", {}, {}, size // 50)() for _ in range(50)))

        async def job() -> None:
            await asking(hive, "a", {}, {}, 100)()
            assert len((await hive.runs.list_page("a", "tester", None, None, 50))[0]) == 50

        yield job


@case("100 runs, under so many rules", 100)
async def rules(folder: Path, size: int) -> AsyncIterator[Job]:
    each = [rule(f"r{n}", "run", when=f'text.contains("word{n}")') for n in range(size)]
    policies = [policy(*each[start : start + 100], name=f"p{start}") for start in range(0, size, 100)]
    async with running(folder, agent("a", ECHO), *policies) as hive:
        yield asking(hive, "a", {"text": "Hi"}, {"text": "Hi"}, 100)


@case("Ten events, each to so many subscribers", 4)
async def subscribers(folder: Path, size: int) -> AsyncIterator[Job]:
    hearers = [agent(f"b{n}", HEARS, events={"subscribe": ["news"]}) for n in range(size)]
    async with running(folder, agent("a", ANNOUNCES, events={"publish": ["news"]}), *hearers) as hive:

        async def job() -> None:
            for _ in range(10):
                run = await hive.settled(await hive.submit("a"))
                assert [task.state for task in run.tasks] == ["completed"] * (size + 1)

        yield job


@case("Ten messages, each of so many kilobytes", 300)
async def messages(folder: Path, size: int) -> AsyncIterator[Job]:
    said = {"text": "Ten bytes." * 100 * size}
    async with running(folder, agent("a", ECHO)) as hive:
        yield asking(hive, "a", said, said, 10, chat=True)


async def milliseconds(set_up: Case, size: int) -> float:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        async with set_up(Path(folder), size) as job:
            for _ in range(ROUNDS + 1):
                begun = time.perf_counter()
                async with asyncio.timeout(300):
                    await job()
                times.append((time.perf_counter() - begun) * 1000)
    return median(times[1:])


async def main(*words: str) -> None:
    for title, usual, set_up in CASES:
        if not words or any(word in title for word in words):
            small, large = [await milliseconds(set_up, size) for size in (usual, 10 * usual)]
            row(title, f"{usual:,}", f"{rounded(small)} ms", f"{rounded(large)} ms", f"{large / small:.1f}")


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
