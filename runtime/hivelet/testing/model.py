"""Provides a scripted model. It is an OpenAI-compatible server, which the gateway calls through the real LiteLLM."""

import inspect
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from hivelet.base.values import Json, plain

_HEAD = {"id": "reply", "created": 0, "model": "scripted"}
_USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


class AssistantMessage(dict[str, Json]):
    """Marks a dict in a script as a whole assistant message. Any other dict is sent as JSON in the reply's text."""


def tool_call(name: str, /, **arguments: Any) -> AssistantMessage:
    """Returns a scripted reply in which the model calls a tool with these arguments.

    `name` is a tool's own name, `SERVER/TOOL` for a remote tool, or `ask_AGENT` for another agent.
    """
    function = {"name": name.replace("/", "__", 1), "arguments": json.dumps(arguments, default=plain)}
    return AssistantMessage(content=None, tool_calls=[{"id": "call", "type": "function", "function": function}])


def completion_response(message: Json, usage: Json = None) -> web.Response:
    """Returns a chat completion response that is not streamed."""
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return web.json_response({**_HEAD, "object": "chat.completion", "choices": [choice], "usage": usage or _USAGE})


def chunk(delta: Json, finish: str | None = None, **more: Json) -> bytes:
    """Returns one server-sent event of a streamed chat completion."""
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps({**_HEAD, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n".encode()


def _streamed(message: AssistantMessage) -> web.Response:
    deltas: list[Json] = [{"content": word} for word in re.findall(r"\s*\S+|\s+", message["content"] or "")]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(message.get("tool_calls", []))]
    body = b"".join([*map(chunk, deltas), chunk({}, "stop", usage=_USAGE), b"data: [DONE]\n\n"])
    return web.Response(body=body, content_type="text/event-stream")


class ScriptedModel:
    """A mock model that answers from `script`, and records what it receives in `requests`.

    hive.model.script = [tool_call("find_order", number="A-7"), "It ships today."]
    """

    def __init__(self) -> None:
        self.url = ""
        """The model's base URL, once it is being served."""
        self.script: list[Any] | Callable[[dict[str, Any]], Any] = []
        """The replies in order, or a function that takes a request and returns the reply.

        A reply is text, a `tool_call`, or a dict or a Pydantic model, which is sent as JSON.
        """
        self.requests: list[dict[str, Any]] = []
        """The body of each request that the model has received, the oldest first."""

    def heard(self, index: int = -1) -> str:
        """Returns the content of the last message in `requests[index]`, by default of the latest request."""
        return str(self.requests[index]["messages"][-1]["content"])

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        self.requests.append(body := await request.json())
        if not self.script:
            problem = f"The script has no reply left for: {self.heard()[:200]}"
            return web.json_response({"error": {"message": problem}}, status=400)
        reply = self.script(body) if callable(self.script) else self.script.pop(0)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, web.StreamResponse):
            return reply
        if not isinstance(reply, AssistantMessage):
            reply = AssistantMessage(content=reply if isinstance(reply, str) else json.dumps(reply, default=plain))
        return _streamed(reply) if body.get("stream") else completion_response(reply)

    def _routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/chat/completions", self._complete)]

    @asynccontextmanager
    async def _serving(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[None]:
        app = web.Application(client_max_size=0)
        app.add_routes(self._routes())
        runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            self.url = f"http://{host}:{runner.addresses[0][1]}/v1"
            yield
        finally:
            await runner.cleanup()
