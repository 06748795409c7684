"""The official MCP client, connected to a gateway."""

from contextlib import asynccontextmanager

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def mcp_at(url, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        mcp.Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client
