"""What a streamed token costs a gateway and LiteLLM alone, and how many chats one gateway carries.

Arguments replace the numbers of chats.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import pairwise
from statistics import median, quantiles
from typing import TypeVar

import uvloop

from benchmarks.dev import Dev, dev
from benchmarks.figures import rounded, row, spread
from benchmarks.load import connected
from benchmarks.token_server import text_of
from hivelet.gateway.features.models.litellm_client import _litellm
from tests.support.manifests import profile, resource

T = TypeVar("T")
RATE, ROUNDS = 50, 5
SHORT_TOKENS, LONG_TOKENS = 500, 1_500
CHAT = resource("Agent", "chat", instructions="Count.", model={"profile": "scripted"})


@asynccontextmanager
async def token_server() -> AsyncIterator[str]:
    command = (sys.executable, "-m", "benchmarks.token_server")
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        assert process.stdout
        yield f"http://127.0.0.1:{int(await process.stdout.readline())}/v1"
    finally:
        process.kill()
        await process.wait()


async def alone(url: str, tokens: int) -> None:
    asked = {"model": "openai/scripted", "messages": [{"role": "user", "content": f"{tokens} {RATE}"}], "stream": True}
    stream = await _litellm().acompletion(**asked, base_url=url, api_key="no-key")
    assert "".join([each.choices[0].delta.content or "" async for each in stream]) == text_of(tokens)


async def through(started: Dev, tokens: int) -> tuple[float, float]:
    """Returns the seconds until the first token, and the longest pause between two pieces of the text."""
    async with connected(started.endpoint("chat")) as caller:
        begun = time.monotonic()
        times, draft, result = await caller.stream(f"{tokens} {RATE}")
    assert draft == result == text_of(tokens).strip(), (draft[:50], result)
    return times[0] - begun, max((two - one for one, two in pairwise(times)), default=0)


async def spread_out(chats: int, seconds: float, chat: Callable[[], Awaitable[T]]) -> list[T]:
    async def start_after(delay: float) -> T:
        await asyncio.sleep(delay)
        return await chat()

    return await asyncio.gather(*(start_after(seconds * number / chats) for number in range(chats)))


async def token_cost(started: Dev, url: str, chats: int) -> None:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        before = sum(started.gateway.cpu_times()[:2])
        await spread_out(chats, 0.21, lambda: through(started, SHORT_TOKENS))
        ours.append((sum(started.gateway.cpu_times()[:2]) - before) * 1000 / chats / SHORT_TOKENS)
        before = time.process_time()
        await spread_out(chats, 0.21, lambda: alone(url, SHORT_TOKENS))
        theirs.append((time.process_time() - before) * 1000 / chats / SHORT_TOKENS)
    ratios = [one / two for one, two in zip(ours, theirs, strict=True)]
    row(f"{chats}", spread(ours, "ms"), spread(theirs, "ms"), spread(ratios))


async def capacity(started: Dev, chats: int) -> None:
    """The chats start within twenty seconds, and each lasts thirty, so all of them stream at once for ten."""
    waits: list[float] = []

    async def probe() -> None:
        async with connected(started.endpoint("chat")) as caller:
            while True:
                begun = time.perf_counter()
                await caller.get("/healthz")
                waits.append((time.perf_counter() - begun) * 1000)
                await asyncio.sleep(0.05)

    probing, begun, before = asyncio.create_task(probe()), time.monotonic(), sum(started.gateway.cpu_times()[:2])
    firsts, pauses = zip(*await spread_out(chats, 20, lambda: through(started, LONG_TOKENS)), strict=True)
    seconds, cpu = time.monotonic() - begun, sum(started.gateway.cpu_times()[:2]) - before
    probing.cancel()
    milliseconds = (quantiles(waits, n=100)[98], max(waits), median(firsts) * 1000, median(pauses) * 1000)
    row(f"{chats:,}", *(f"{rounded(each)} ms" for each in milliseconds), f"{seconds:.0f} s", f"{cpu / seconds:.0%}")


async def main(*counts: str) -> None:
    async with token_server() as url, dev(profile(url), CHAT) as started:
        await asyncio.gather(through(started, 5), alone(url, 5))
        if not counts:
            row("Chats", "The gateway's CPU for a token", "LiteLLM alone", "Ratio")
            for chats in (10, 25, 100):
                await token_cost(started, url, chats)
        row("Chats", "/healthz, p99", "Slowest", "First token", "Longest pause", "All done after", "Gateway's CPU")
        for chats in map(int, counts or (100, 300, 500, 1_000)):
            await capacity(started, chats)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
