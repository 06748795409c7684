"""Runs the A2A conformance kit against a local gateway. Usage: python conformance.py KIT [PYTEST ARGUMENTS]

KIT is a checkout of a2aproject/a2a-tck, branch 1.0-dev, that is installed in KIT/.venv.
"""

import asyncio
import json
import os
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import aiohttp
from aiohttp import web

from hivelet import Agent, Context, HiveletError
from hivelet.testing import Hive

agent = Agent()
# The kit's webhook receiver would listen on every interface.
KIT = """
import functools, sys, pytest
from tck.webhook.server import WebhookReceiver as Receiver
Receiver.__init__ = functools.partialmethod(Receiver.__init__, host="127.0.0.1")
pytest.main(sys.argv[1:])
"""


@agent.task
async def main(ctx: Context) -> object:
    """The kit's scenarios, which it chooses by a message's id."""
    scenario = ctx.user or ""
    if "input-required" in scenario:
        while "history message" in str(await ctx.ask("What next?")):
            pass
    if "artifact-file" in scenario:
        (ctx.files / "outputs/output.txt").write_text("Generated file content")
        return None
    if "reject-task" in scenario:
        raise HiveletError("Rejected", "rejected")
    if "resubscribe" in scenario:
        await ctx.sleep(4)
    return {"key": "value", "count": 42} if "artifact-data" in scenario else "Generated text content"


async def relay(request: web.BaseRequest, hive: Hive, http: aiohttp.ClientSession) -> web.StreamResponse:
    """Adds the token, which the kit cannot, and copies the message's id to where an agent can read it.

    The kit sends the very same message in many tests, and expects a new task each time. So each is a new user's.
    """
    body = await request.read()
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        message = (parsed := json.loads(body)).get("params", parsed)["message"]
        message.setdefault("metadata", {})["user"] = f"{message['messageId']} {uuid.uuid4().hex}"
        body = json.dumps(parsed).encode()
    headers = {name: value for name, value in request.headers.items() if name.lower() != "content-length"}
    headers["Authorization"] = f"Bearer {hive.token}"
    async with http.request(request.method, hive.url + request.raw_path, data=body, headers=headers) as reply:
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        with suppress(ConnectionError):
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                await response.write(piece)
        return response


async def examine(hive: Hive, kit: Path) -> None:
    async with aiohttp.ClientSession(skip_auto_headers=["Content-Type"]) as http:
        server = web.Server(lambda request: relay(request, hive, http), handler_cancellation=True)
        await (runner := web.ServerRunner(server)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        where = f"--sut-host=http://127.0.0.1:{runner.addresses[0][1]}/a2a/default/kit"
        options = [where, "--webhook-host=127.0.0.1", "--compatibility-report=reports/hivelet", "-q", *sys.argv[2:]]
        process = await asyncio.create_subprocess_exec(
            kit / ".venv/bin/python", "-c", KIT, "tests/compatibility", *options, cwd=kit
        )
        await process.wait()
        await runner.cleanup()
    print(json.loads((kit / "reports/hivelet.json").read_text())["summary"])


if __name__ == "__main__":
    os.environ["HIVELET_ALLOWED_HOSTS"] = "127.0.0.1"
    with Hive().start(agents={"kit": agent}) as started:
        asyncio.run(examine(started, Path(sys.argv[1]).resolve()))
