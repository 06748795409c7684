"""A scripted model: an OpenAI-compatible HTTP server, which the gateway reaches through the real LiteLLM."""

import inspect
import json
from contextlib import asynccontextmanager

from aiohttp import web


def calls(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": function}]}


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
        reply = self.script(body) if callable(self.script) else self.script.pop(0)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, web.Response):
            return reply
        message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
        return web.json_response(
            {
                "id": "reply",
                "object": "chat.completion",
                "created": 0,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
            }
        )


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
