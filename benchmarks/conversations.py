"""Plays recorded conversations through an Agent with no code, and checks what each model call is shown.

    python -m benchmarks.conversations FILE

The file is JSON with `instructions`, and `conversations` that are each a list of messages in OpenAI's chat format.
"""

import asyncio
import json
import socket
import sys
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from benchmarks.dev import dev
from benchmarks.figures import row
from hivelet import Client
from hivelet.base import web
from hivelet.base.values import Json
from hivelet.testing.model import AssistantMessage, ScriptedModel
from tests.support.manifests import agent, profile

SERVER = "airline"


class Recording:
    """One conversation. It plays the model's part and the tools' part, each in its order."""

    def __init__(self, messages: list[Json]) -> None:
        self._messages, self._place = messages, 0
        self.results = deque(each["content"] or "" for each in messages if each["role"] == "tool")
        self.calls = self.incomplete = 0

    def reply(self, request: Json) -> AssistantMessage:
        replies = (at for at, each in enumerate(self._messages) if at >= self._place and each["role"] == "assistant")
        place = next(replies, len(self._messages))
        due = [(each["role"], each["content"]) for each in self._messages[:place] if each["role"] in ("user", "tool")]
        shown = iter((each["role"], each.get("content")) for each in request["messages"])
        self.calls, self._place = self.calls + 1, place + 1
        # In their order. An empty result is sent as a word, since some providers refuse an empty one.
        self.incomplete += not all((role, text or "(nothing)") in shown for role, text in due)
        if place == len(self._messages):
            return AssistantMessage(content="Goodbye.")
        recorded = self._messages[place]
        calls = [
            call | {"function": call["function"] | {"name": f"{SERVER}__{call['function']['name']}"}}
            for call in recorded.get("tool_calls") or []
        ]
        return AssistantMessage(content=recorded["content"], **({"tool_calls": calls} if calls else {}))


@asynccontextmanager
async def serving_tools(names: set[str], playing: list[Recording]) -> AsyncIterator[str]:
    async def listed(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in sorted(names)]
        )

    async def called(context: Any, params: Any) -> types.CallToolResult:
        return types.CallToolResult(content=[types.TextContent(type="text", text=playing[-1].results.popleft())])

    manager = StreamableHTTPSessionManager(Server(SERVER, on_list_tools=listed, on_call_tool=called))

    class App:
        async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
            await manager.handle_request(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with manager.run(), web.serving(App(), listener, 0, None):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


async def main(data: Json) -> bool:
    conversations, played, model = data["conversations"], list[Recording](), ScriptedModel()
    names = {
        call["function"]["name"] for each in conversations for said in each for call in said.get("tool_calls") or []
    }
    model.script = lambda request: played[-1].reply(request)
    whole = 0
    async with model._serving(), serving_tools(names, played) as url:
        desk = agent(
            "desk", instructions=data["instructions"], tools=[f"{SERVER}/*"], mcpServers=[{"name": SERVER, "url": url}]
        )
        async with dev(desk, profile(model.url)) as hive, Client(hive.url, hive.token) as client:
            for messages in conversations:
                played.append(recording := Recording(messages))
                session = await client.start_session("desk")
                requests = [each["content"] for each in messages if each["role"] == "user"]
                states = {(await client.send("desk", text, session=session)).state for text in requests}
                whole += states == {"completed"} and not (recording.incomplete or recording.results)
                model.requests.clear()
    row("Conversations that ran whole", f"{whole} of {len(played)}")
    incomplete, calls = sum(each.incomplete for each in played), sum(each.calls for each in played)
    row("Model calls that lacked an earlier message or result", f"{incomplete} of {calls}")
    return whole == len(played)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(not asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes()))))
