"""Calls Hivelet's agents as MCP tools, as an editor would. Usage: python mcp_client.py URL TOKEN"""

import asyncio
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


async def main(url: str, token: str) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        print("Tools:", ", ".join(sorted(tool.name for tool in (await client.list_tools()).tools)))
        result = await client.call_tool("guide", {"country": "Peru"})
        print(*(part.text for part in result.content if isinstance(part, TextContent)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
