"""A2A callers on loopback. They share the cores with what they measure, so they skip an HTTP library's costs."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

Check = Callable[[str, Any], None]
"""Takes the text that was sent and the task that came back, and raises unless that is right."""


@dataclass(frozen=True)
class Endpoint:
    port: int
    path: str
    token: str = ""


class Caller:
    """One connection, kept alive."""

    def __init__(self, endpoint: Endpoint, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._head = (
            f"POST {endpoint.path} HTTP/1.1\r\nHost: 127.0.0.1:{endpoint.port}\r\nA2A-Version: 1.0\r\n"
            f"Authorization: Bearer {endpoint.token}\r\nContent-Type: application/json\r\nContent-Length: "
        ).encode()

    async def _post(self, method: str, text: str) -> bytes:
        message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}).encode()
        self._writer.write(b"%s%d\r\n\r\n%s" % (self._head, len(body), body))
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return head

    async def send(self, text: str) -> Any:
        task = json.loads(await self._body(await self._post("SendMessage", text)))["result"]["task"]
        assert task["status"]["state"] == "TASK_STATE_COMPLETED", task
        return task

    async def get(self, path: str) -> bytes:
        self._writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        return await self._body(await self._reader.readuntil(b"\r\n\r\n"))

    async def _body(self, head: bytes) -> bytes:
        length = re.search(rb"content-length: (\d+)", head)
        assert length
        return await self._reader.readexactly(int(length[1]))

    async def stream(self, text: str) -> tuple[list[float], str, Any]:
        """When each piece of the draft came, by `time.monotonic`, the whole draft, and the result."""
        await self._post("SendStreamingMessage", text)
        times, draft, result = [], "", None
        while size := int(await self._reader.readline(), 16):
            event = (await self._reader.readexactly(size + 2)).strip()
            if update := event.startswith(b"data:") and json.loads(event[5:])["result"].get("artifactUpdate"):
                result = result_of({"artifacts": [update["artifact"]]})
                if update["artifact"]["name"] == "draft":
                    times.append(time.monotonic())
                    draft += result
        await self._reader.readline()
        return times, draft, result


@asynccontextmanager
async def connected(endpoint: Endpoint) -> AsyncIterator[Caller]:
    """It waits for a server that is starting."""
    async with asyncio.timeout(120):
        while True:
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", endpoint.port)
                break
            except ConnectionRefusedError:
                await asyncio.sleep(0.005)
    try:
        yield Caller(endpoint, reader, writer)
    finally:
        writer.close()


async def drive(endpoint: Endpoint, check: Check, requests: int, clients: int = 1) -> tuple[list[float], float]:
    """Each request's milliseconds, and the requests a second."""
    numbers, times = iter(range(requests)), []

    async def call() -> None:
        async with connected(endpoint) as caller:
            for number in numbers:
                begun = time.perf_counter()
                task = await caller.send(text := f"request {number}")
                times.append((time.perf_counter() - begun) * 1000)
                check(text, task)

    begun = time.perf_counter()
    async with asyncio.timeout(300):
        await asyncio.gather(*(call() for _ in range(clients)))
    return times, requests / (time.perf_counter() - begun)


def result_of(task: Any) -> Any:
    part = task["artifacts"][-1]["parts"][-1]
    return part.get("data", part.get("text"))
