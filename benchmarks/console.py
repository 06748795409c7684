"""The console with 10,000 runs stored and a run of 500 tasks open, and how soon `--help` answers."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from tests.support.browser import chromium, look, page_at
from tests.support.cli import HIVELET
from tests.support.local_mode import running
from tests.support.manifests import ECHO, agent, swarm

RUNS, TASKS, ROUNDS = 10_000, 500, 9
SLOW = "@agent.task\nasync def main(ctx):\n    await asyncio.sleep(1)\n    return 1"
WATCH = """() => {
  window.longest = 0;
  new PerformanceObserver((list) => {
    for (const each of list.getEntries()) window.longest = Math.max(window.longest, each.duration);
  }).observe({ type: "longtask" });
}"""
# From a change of the address, or a click, until the frame that has what is wanted.
TIMED = """async ([act, wanted]) => {
  const begun = performance.now();
  act.startsWith("#") ? (location.hash = act) : document.querySelector(act).click();
  while (!eval(wanted)) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - begun;
}"""


def report(title: str, times: list[float]) -> None:
    print(f"| {title} | {statistics.median(times):.0f} ms | {min(times):.0f} to {max(times):.0f} ms |")


async def each_round(work: Callable[[int], Awaitable[float]]) -> list[float]:
    return [await work(number) for number in range(ROUNDS)]


async def measure(hive: Any, page: Any) -> None:
    async def timed(act: str, wanted: str) -> float:
        return float(await page.evaluate(TIMED, [act, wanted]))

    async def opened(path: str, selector: str, count: int) -> float:
        await timed("#/agents", "document.querySelector('.cards')")
        return await timed(path, f"document.querySelectorAll({selector!r}).length >= {count}")

    async def picked(number: int) -> float:
        wanted = f"document.querySelector('aside').innerText.includes('\"n\": {number * 50}}}')"
        return await timed(f"[aria-label^='each[{number * 50}],']", wanted)

    report("The list of runs shows", await each_round(lambda _: opened("#/runs", "tbody tr", 50)))
    plan = [{"id": "each", "forEach": "$input.rows", "agent": "slow", "input": {"n": "$item"}}]
    id = await hive.submit("team", {"rows": list(range(TASKS))}, plan)
    await opened(f"#/runs/{id}", ".nodes button", TASKS)
    await page.evaluate(WATCH)
    report("A click shows a task, while the run goes on", await each_round(picked))
    await look(page, "large")
    await hive.result(id)
    print(f"| The page's longest pause during that run | {await page.evaluate('window.longest'):.0f} ms | |")
    report("The whole graph shows", await each_round(lambda _: opened(f"#/runs/{id}", ".nodes button", TASKS)))


async def main() -> None:
    team = swarm(agents=["slow"], budget={"tasks": TASKS}, approval="never")
    with tempfile.TemporaryDirectory() as folder:
        async with running(Path(folder), agent("echo", ECHO), agent("slow", SLOW), team) as hive, chromium() as browser:
            for _ in range(RUNS // 20):
                await asyncio.gather(*(hive.run("echo", {"text": "Hello"}) for _ in range(20)))
            url = f"{hive.started.url}/console/#token={hive.started.tokens.user_token}"
            async with page_at(browser, url, bypass_csp=True) as page:
                await measure(hive, page)
    times = []
    for _ in range(ROUNDS):
        begun = time.perf_counter()
        subprocess.run([HIVELET, "--help"], check=True, capture_output=True)
        times.append(1_000 * (time.perf_counter() - begun))
    report("`hivelet --help`", times)


if __name__ == "__main__":
    asyncio.run(main())
