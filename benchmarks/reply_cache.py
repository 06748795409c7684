"""A proxy that stores each reply of a real model, so that a benchmark which is run again goes on where it stopped."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import ClientSession, ClientTimeout, web

from hivelet.base.saving import replace_file
from hivelet.base.values import Json, digest
from hivelet.testing.model import chunk


def _without_ids(value: Json) -> Json:
    """Drops the ids of tool calls, which are random."""
    if isinstance(value, dict):
        return {key: _without_ids(each) for key, each in value.items() if key not in ("id", "tool_call_id")}
    return list(map(_without_ids, value)) if isinstance(value, list) else value


def _streamed(reply: Json) -> web.Response:
    choice = reply["choices"][0]
    calls = [{"index": index, **call} for index, call in enumerate(choice["message"].get("tool_calls") or [])]
    delta = choice["message"] | ({"tool_calls": calls} if calls else {})
    body = chunk(delta) + chunk({}, choice["finish_reason"], usage=reply["usage"]) + b"data: [DONE]\n\n"
    return web.Response(body=body, content_type="text/event-stream")


@asynccontextmanager
async def caching(base_url: str, folder: Path) -> AsyncIterator[str]:
    """Yields a base URL to use in place of `base_url`. A reply counts the same tokens whether it was stored or not."""

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        streams, _ = body.pop("stream", False), body.pop("stream_options", None)
        file = folder / f"{digest(body | {'messages': _without_ids(body['messages'])})}.json"
        if not file.exists():
            async with session.post(f"{base_url}/chat/completions", json=body) as reply:
                if not reply.ok:
                    return web.Response(body=await reply.read(), status=reply.status, content_type="application/json")
                replace_file(file, [json.dumps({"request": body, "reply": await reply.json()}).encode()])
        stored = json.loads(file.read_bytes())["reply"]
        return _streamed(stored) if streams else web.json_response(stored)

    app = web.Application(client_max_size=0)
    app.add_routes([web.post("/v1/chat/completions", complete)])
    await (runner := web.AppRunner(app)).setup()
    try:
        async with ClientSession(timeout=ClientTimeout()) as session:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()
