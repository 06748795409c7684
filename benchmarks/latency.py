"""How soon a model's first token reaches a caller, and how long `hivelet run` takes on the scaffold."""

import asyncio
import subprocess
import tempfile
import time
from statistics import median
from typing import Any

import uvloop
from aiohttp import web

from benchmarks.dev import HIVELET, dev
from benchmarks.figures import row, spread
from benchmarks.load import Caller, connected
from hivelet.gateway.features.models.litellm_client import _litellm
from hivelet.testing.model import chunk
from tests.support.manifests import agent, profile
from tests.support.servers.model import serving_model

ROUNDS, CALLS = 9, 40
TALKS = """
@agent.task
async def main(ctx, text: str):
    begun = time.monotonic()
    return {"begun": begun, "said": await ctx.invoke(text, stream=True)}
"""


async def reply(model: Any) -> web.StreamResponse:
    """The rest comes after a pause, so that it takes no time from the first token."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(model.request)
    await response.write(chunk({"role": "assistant", "content": "One"}))
    await asyncio.sleep(0.04)
    await response.write(chunk({"content": " two"}) + chunk({}, "stop") + b"data: [DONE]\n\n")
    return response


async def direct(url: str) -> float:
    begun, pieces = time.monotonic(), []
    asked = {"model": "openai/scripted", "messages": [{"role": "user", "content": "Count."}], "stream": True}
    async for each in await _litellm().acompletion(**asked, base_url=url, api_key="no-key"):
        pieces.append((time.monotonic(), each.choices[0].delta.content or ""))
    assert "".join(text for _, text in pieces) == "One two"
    await asyncio.sleep(0.02)  # For LiteLLM's own chores after a call.
    return (pieces[0][0] - begun) * 1000


async def through(caller: Caller) -> float:
    (first, *_), _, result = await caller.stream("Count.")
    assert result["said"] == "One two"
    await asyncio.sleep(0.02)
    return float(first - result["begun"]) * 1000


async def first_token() -> None:
    async with serving_model() as model:
        model.script = lambda request: reply(model)
        async with (
            dev(profile(model.url), agent("talks", TALKS, model={"profile": "scripted"})) as started,
            connected(started.endpoint("talks")) as caller,
        ):
            await direct(model.url)
            calls = [(await through(caller), await direct(model.url)) for _ in range((ROUNDS + 1) * CALLS)]
    rounds = [calls[start : start + CALLS] for start in range(CALLS, len(calls), CALLS)]
    ours, theirs = ([median(call[side] for call in each) for each in rounds] for side in (0, 1))
    row("The first token, from LiteLLM directly", spread(theirs, "ms"))
    row("From `ctx.invoke` to an A2A caller", spread(ours, "ms"))
    row("The difference", spread([one - two for one, two in zip(ours, theirs, strict=True)], "ms"))


def scaffold() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([HIVELET, "init", folder], check=True, capture_output=True)
        seconds = []
        for _ in range(ROUNDS + 1):
            begun = time.perf_counter()
            done = subprocess.run([HIVELET, "run"], cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - begun)
            assert b"11 words in 2 lines." in done.stdout
    row("`hivelet run` on the scaffold", spread(seconds[1:], "s"))


if __name__ == "__main__":
    scaffold()
    uvloop.run(first_token())
