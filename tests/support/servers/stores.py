"""A Redis or a Valkey on a port of its own."""

from contextlib import asynccontextmanager

from hivelet.local.redis import find_server
from tests.support.servers.programs import free_port, from_conda_forge, server

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
REDIS = "redis-server=8"


@asynccontextmanager
async def store(folder, *flags, package=None):
    """Returns its URL."""
    port = free_port()
    program = await from_conda_forge(package) / package.partition("=")[0] if package else await find_server(print)
    async with server(folder / f"store-{port}", port, program, "--port", port, "--bind", "127.0.0.1", *flags):
        yield f"redis://127.0.0.1:{port}"
