"""A model that writes tokens at a steady rate. It shares the cores with the gateway, so it uses no HTTP library.

A prompt is "TOKENS RATE". The server prints its port.
"""

import asyncio
import json
import re
from itertools import cycle, islice

import uvloop

WORDS = " One", " word", " follows", " the", " other."
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def text_of(tokens: int) -> str:
    return "".join(islice(cycle(WORDS), tokens))


def _framed(data: bytes) -> bytes:
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


def _event(delta: dict[str, str] | None, finish: str | None = None, usage: dict[str, int] | None = None) -> bytes:
    """An event with all the fields that OpenAI's have."""
    choices = [] if delta is None else [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
    about = {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "created": 1, "model": "steady"}
    more = {"service_tier": "default", "system_fingerprint": "fp_0123456789", "usage": usage, "obfuscation": "xyz"}
    return _framed(json.dumps({**about, "choices": choices, **more}).encode())


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop, events = asyncio.get_running_loop(), [_event({"content": word}) for word in WORDS]
    try:
        while length := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
            prompt = json.loads(await reader.readexactly(int(length[1])))["messages"][-1]["content"]
            (tokens, rate), begun = map(int, prompt.split()), loop.time()
            writer.write(_HEAD + _event({"role": "assistant", "content": ""}))
            for number in range(1, tokens + 1):
                writer.write(events[(number - 1) % len(events)])
                await asyncio.sleep(begun + number / rate - loop.time())
            usage = {"prompt_tokens": 5, "completion_tokens": tokens, "total_tokens": tokens + 5}
            writer.write(_event({}, "stop") + _event(None, usage=usage) + _framed(b"[DONE]") + b"0\r\n\r\n")
    except (asyncio.IncompleteReadError, ConnectionError, RuntimeError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0, backlog=4_096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
