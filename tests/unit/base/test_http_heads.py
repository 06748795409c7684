import asyncio

from hivelet import limits
from tests.support.manifests import ECHO, agent


async def test_a_header_is_not_read_without_end(start):
    async with start(agent("a", ECHO)) as hive:
        reader, writer = await asyncio.open_connection(*hive.started.url.removeprefix("http://").split(":"))
        writer.write(b"GET /healthz HTTP/1.1\r\nLong: " + b"x" * (limits.HEAD_BYTES + 1))
        assert b" 400 " in await reader.readline()
        writer.close()
