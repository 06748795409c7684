"""A scripted model: an OpenAI-compatible server, which the gateway reaches through the real LiteLLM."""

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


class Said(dict[str, Json]):
    """A whole message from the model. Any other dict is the JSON of its text."""


def tool_call(name: str, /, **arguments: Any) -> Said:
    """A reply that calls a tool: by its name, as `SERVER/TOOL`, or as `ask_AGENT`."""
    function = {"name": name.replace("/", "__", 1), "arguments": json.dumps(arguments, default=plain)}
    return Said(content=None, tool_calls=[{"id": "call", "type": "function", "function": function}])


def whole(message: Json, usage: Json = None) -> web.Response:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return web.json_response({**_HEAD, "object": "chat.completion", "choices": [choice], "usage": usage or _USAGE})


def chunk(delta: Json, finish: str | None = None, **more: Json) -> bytes:
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps({**_HEAD, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n".encode()


def _streamed(message: Said) -> web.Response:
    deltas: list[Json] = [{"content": word} for word in re.findall(r"\s*\S+|\s+", message["content"] or "")]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(message.get("tool_calls", []))]
    body = b"".join([*map(chunk, deltas), chunk({}, "stop", usage=_USAGE), b"data: [DONE]\n\n"])
    return web.Response(body=body, content_type="text/event-stream")


class ScriptedModel:
    def __init__(self) -> None:
        self.url = ""
        self.script: list[Any] | Callable[[dict[str, Any]], Any] = []
        """The replies in order, or a function of the request. A reply is text, a `tool_call`, or a dict or a model."""
        self.requests: list[dict[str, Any]] = []

    def heard(self, index: int = -1) -> str:
        """The last message of a request."""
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
        if not isinstance(reply, Said):
            reply = Said(content=reply if isinstance(reply, str) else json.dumps(reply, default=plain))
        return _streamed(reply) if body.get("stream") else whole(reply)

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
