"""The console with 100,000 runs stored, a long chat, a long task and a wide run, and how soon `--help` answers."""

import asyncio
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import httpx

from hivelet.local.project import USER
from hivelet.testing.model import tool_call
from tests.support.browser import chromium, console, look
from tests.support.cli import HIVELET
from tests.support.local_mode import BOSS, running
from tests.support.manifests import agent, profile, swarm
from tests.support.servers.model import serving_model

RUNS, TASKS, TURNS, STEPS, ROUNDS = 100_000, 500, 200, 1_000, 9
COMMON = "the order invoice refund customer shipped late please check payment account report sales from with".split()
WORDS = [*COMMON, *("".join(each) for each in product("bdfgklmrst", "aeiou", "bdfgklmrst", "aeiou", "lmns"))]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
ANSWERS = "@agent.task\nasync def main(text: str):\n    return f'{text} {text[::-1]}'"
REPLY = (
    """## Results

Sales **rose** in the north, and *fell* in the south. [The report](https://example.com) has the details.

| Region | Sales | Change |
|---|--:|--:|
| North | 1,200 | +10% |
| South | 800 | -4% |

- Check the `refunds` of March.
- Ask the customer about the late order.

```python
total = sum(row.sales for row in rows)
```
"""
    * 2
)
WRITES = f"@agent.task\nasync def main():\n    return {REPLY!r}"
LOOPS = "@agent.tool(read_only=True)\ndef look_up(number: int) -> str:\n    return 'It has shipped. ' * 60"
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


async def searches(hive: Any, first: str) -> None:
    """Times the gateway's reply. The searches that match only the oldest run, or none, have to look at every run."""
    async with httpx.AsyncClient(headers={"Hivelet-Token": hive.started.tokens.owner_token}) as http:

        async def search(path: str, wanted: dict[str, str], expected: int, _: int) -> float:
            begun, found, before = time.perf_counter(), 0, dict[str, int]()
            while True:
                page = (await http.get(f"{hive.started.url}/api/default/{path}", params=wanted | before)).json()
                found, before = found + len(page.get("runs") or page.get("lines") or ()), {"before": page["next"]}
                if found >= 50 or page["next"] is None:
                    break
            assert found == expected, (wanted, found)
            return 1_000 * (time.perf_counter() - begun)

        for title, path, wanted, expected in (
            ("A search for a common word", "runs", {"q": "refund"}, 50),
            ("A search for a word that only the oldest run has", "runs", {"q": "echidna"}, 1),
            ("A search for the start of its id", "runs", {"q": first[:8]}, 1),
            ("A search for its caller", "runs", {"caller": "boss"}, 1),
            ("A search for an agent that took part in no run", "runs", {"agent": "slow"}, 0),
            ("A search for two common words that no run has together", "runs", {"q": "north south"}, 0),
            ("A search for a common word among a caller's runs", "runs", {"q": "refund", "caller": "boss"}, 0),
            ("A search of the audit log for an outcome that no record has", "audit/newest", {"outcome": "deny"}, 0),
        ):
            report(title, await each_round(partial(search, path, wanted, expected)))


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
    for _ in range(TURNS):
        await hive.run("writer", {"text": "How were the sales?"}, by=USER, context="long", chat=True)
    report("A chat of 200 turns shows", await each_round(lambda _: opened("#/chat/writer/long", ".exchange", TURNS)))
    report("All its Markdown shows", await each_round(lambda _: opened("#/chat/writer/long", "table", 2 * TURNS)))
    long = (await hive.run("looper", {"text": "Look them all up."})).id
    report("A task of 1,000 steps shows", await each_round(lambda _: opened(f"#/runs/{long}", ".step", STEPS)))

    async def last_call(_: int) -> float:
        await opened(f"#/runs/{long}", ".step", STEPS)
        return await timed(".step:last-child summary", "document.querySelector('.message')")

    report("Its last prompt, of 1,000 messages, shows", await each_round(last_call))
    plan = [{"id": "each", "forEach": "$input.rows", "agent": "slow", "input": {"n": "$item"}}]
    id = await hive.submit("team", {"rows": list(range(TASKS))}, plan)
    await opened(f"#/runs/{id}", ".nodes button", TASKS)
    await page.evaluate(WATCH)
    report("A click shows a task, while the run goes on", await each_round(picked))
    await look(page, "large")
    await hive.result(id)
    print(f"| The page's longest pause during that run | {await page.evaluate('window.longest'):.0f} ms | |")
    report("The whole graph shows", await each_round(lambda _: opened(f"#/runs/{id}", ".nodes button", TASKS)))


async def fill(hive: Any) -> str:
    """Stores the runs, each with a request of 200 characters and a longer result. Returns the first one's id."""
    chance, first = random.Random(1), await hive.run("desk", {"text": "An echidna"}, by=BOSS)

    def request(number: int) -> dict[str, str]:
        return {"text": " ".join([("north", "south")[number % 2], *chance.choices(WORDS, cum_weights=WEIGHTS, k=30)])}

    for _ in range(RUNS // 20):
        await asyncio.gather(*(hive.run("desk", request(number)) for number in range(20)))
    return str(first.id)


async def main() -> None:
    team = swarm(agents=["slow"], budget={"tasks": TASKS}, approval="never")
    looper = agent("looper", LOOPS, budget={"turns": STEPS, "tokens": 10**9})
    agents = agent("desk", ANSWERS), agent("writer", WRITES), agent("slow", SLOW), looper, team
    with tempfile.TemporaryDirectory() as folder:
        async with serving_model() as model, running(Path(folder), *agents, profile(model.url)) as hive:
            model.script = [*(tool_call("look_up", number=number) for number in range(STEPS // 2)), "Done."]
            await searches(hive, await fill(hive))
            async with chromium() as browser, console(browser, hive, bypass_csp=True) as page:
                await page.get_by_label("Message").wait_for()
                await measure(hive, page)
    times = []
    for _ in range(ROUNDS):
        begun = time.perf_counter()
        subprocess.run([HIVELET, "--help"], check=True, capture_output=True)
        times.append(1_000 * (time.perf_counter() - begun))
    report("`hivelet --help`", times)


if __name__ == "__main__":
    asyncio.run(main())
