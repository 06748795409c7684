"""A scripted model: an OpenAI-compatible HTTP server, which the gateway reaches through the real LiteLLM."""

import inspect
import json
from contextlib import asynccontextmanager

from aiohttp import web


def calls(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": function}]}


def reply(message, **usage):
    """A whole response."""
    usage = {"prompt_tokens": 10, "completion_tokens": 5, **usage}
    message = {"role": "assistant", **({"content": message} if isinstance(message, str) else message)}
    body = {"id": "reply", "object": "chat.completion", "created": 0, "model": "scripted"}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return web.json_response({**body, "usage": {**usage, "total_tokens": sum(usage.values())}})


class Model:
    def __init__(self):
        self.url = ""
        self.requests = []
        self.keys = []
        self.script = []
        """Replies in order, or a function of the request. A reply is text, `calls(...)` or a whole response."""

    def heard(self, index=-1):
        return self.requests[index]["messages"][-1]["content"]

    async def complete(self, request):
        body = await request.json()
        self.requests.append(body)
        self.keys.append(request.headers.get("Authorization"))
        said = self.script(body) if callable(self.script) else self.script.pop(0)
        said = await said if inspect.isawaitable(said) else said
        return said if isinstance(said, web.Response) else reply(said)


@asynccontextmanager
async def serving_model(host="127.0.0.1", port=0):
    model = Model()
    app = web.Application()
    app.router.add_post("/v1/chat/completions", model.complete)
    runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, host, port).start()
    model.url = f"http://{host}:{runner.addresses[0][1]}/v1"
    yield model
    await runner.cleanup()
