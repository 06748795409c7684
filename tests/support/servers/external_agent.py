"""An A2A server that uses the plain a2a-sdk, and records what it receives."""

import asyncio
import runpy
import socket
from contextlib import asynccontextmanager

from a2a.types import a2a_pb2 as a2a

from hivelet.base import web
from tests.support.manifests import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "examples/13-a2a-and-mcp/shouter.py"))


class Plain(EXAMPLE["Shouter"]):
    def __init__(self):
        self.heard, self.canceled, self.go = [], [], asyncio.Event()

    async def work(self, context, task):
        self.heard.append(context)
        text = context.get_user_input()
        if text == "slow":
            await task.start_work(task.new_agent_message([a2a.Part(text="Warming up.")]))
            await self.go.wait()
        if text == "fail":
            key = context.call_context.state["headers"]["x-key"]
            return await task.failed(task.new_agent_message([a2a.Part(text=f"Bad key {key}.")]))
        for part in context.message.parts:
            if part.raw:
                await task.add_artifact([a2a.Part(raw=part.raw[::-1], filename=part.filename)])
        return await super().work(context, task)

    async def cancel(self, context, event_queue):
        self.canceled.append(context.task_id)
        await super().cancel(context, event_queue)


@asynccontextmanager
async def external_agent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        plain = Plain()
        plain.port = listener.getsockname()[1]
        async with web.serving(EXAMPLE["application"](plain), listener, 0, None):
            yield plain
