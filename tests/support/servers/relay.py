"""A relay in front of a gateway, which can lose a reply."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, target):
        self._target = urlsplit(target)
        self.url, self.lost = "", 0
        self.lose = []
        """For each of these in turn, the next request that has it arrives, and its reply does not."""

    async def handle(self, reader, writer):
        back, out = await asyncio.open_connection(self._target.hostname, self._target.port)
        loses = False

        async def forward():
            nonlocal loses
            while data := await reader.read(65536):
                if self.lose and self.lose[0] in data:
                    loses = self.lose.pop(0)
                out.write(data)
            out.close()

        forwarding = asyncio.create_task(forward())
        with suppress(ConnectionError):
            while (data := await back.read(65536)) and not loses:
                writer.write(data)
        self.lost += bool(loses)
        forwarding.cancel()
        writer.close()
        out.close()


@asynccontextmanager
async def relaying(target):
    relay = Relay(target)
    async with await asyncio.start_server(relay.handle, "127.0.0.1") as server:
        relay.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield relay
