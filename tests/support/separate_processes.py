"""Redis, gateways and workers as processes of their own, each of which a test can kill. As a program: a gateway."""

import asyncio
import json
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import WebSocketException

from hivelet import Client
from hivelet.base import children
from hivelet.gateway.app.gateway import Gateway, new_publisher
from hivelet.gateway.app.server import serving
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.outbound.egress import Egress
from hivelet.local import redis
from hivelet.local.identity import LocalTokens, keyring
from hivelet.local.project import Project
from hivelet.local.supervisor import Supervisor
from hivelet.resources.manifests import load
from hivelet.resources.pools import WorkerPool
from tests.support.launch.forks import fork
from tests.support.manifests import ROOT, write
from tests.support.waiting import until

TOKEN = "dummy-token"


def parts(folder):
    tokens = LocalTokens(keyring(folder / "keys"), folder, TOKEN)
    tokens._key = "shared by every gateway of this test"
    return Project(load([folder / "manifests.yaml"])), tokens


async def gateway(folder, name):
    project, tokens = parts(folder)
    engine = Engine(EngineConfig(redis.url_of(folder / "socket"), grace_seconds=0.5))
    await new_publisher(engine).publish(project.catalog("default"))
    gateway = Gateway(engine, project, Egress(["127.0.0.1"], tokens.keyring), tokens.keyring)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serving(gateway, tokens, {listener: None}):
            (folder / "port").write_text(str(listener.getsockname()[1]))
            (folder / "port").rename(folder / name)
            await asyncio.Future()


class SeparateProcesses:
    """The workers' link passes through here, so that a fault can come just before or after any request."""

    def __init__(self, folder, stack):
        self._stack, self._clients = stack, {}
        self.folder = folder
        self.gateways = {}
        self.faults = {}
        """From a point, such as `after commit charge`, to what to do there, once."""
        self.passed = []

    def url(self, name="a"):
        return f"http://127.0.0.1:{(self.folder / name).read_text()}"

    def client(self, name="a"):
        """One for each life of that gateway."""
        if (url := self.url(name)) not in self._clients:
            self._clients[url] = self._stack.push_async_exit(Client(url, TOKEN))
        return self._clients[url]

    async def start_gateway(self, name="a"):
        if name in self.gateways:
            await self.gateways[name].kill()
            (self.folder / name).unlink()
        self.gateways[name] = await fork(
            [__name__, self.folder, name], ROOT, children.clean_environment(self.folder, {})
        )
        await until((self.folder / name).exists)

    async def start_redis(self):
        if hasattr(self, "redis"):
            await self.redis.kill()
        self.redis = await redis.start_server(
            await redis.find_server(print), self.folder / "data", self.folder / "socket"
        )

    async def kill_worker(self, pool):
        await self.supervisor.children["default", WorkerPool.parse(pool)].kill()

    async def _reach(self, point):
        """False: the fault has taken the message with it."""
        self.passed.append(point)
        if fault := self.faults.pop(point, None):
            await asyncio.shield(fault())
        return not fault

    async def relay(self, worker):
        names = {}

        async def upward(gateway):
            async for frame in worker:
                if (body := (message := json.loads(frame)).get("body")) and "lease" in body:
                    names[message["id"]] = name = f"{body['op']} {body.get('header', {}).get('name', '')}".strip()
                    if not await self._reach(f"before {name}"):
                        return
                await gateway.send(frame)

        async def downward(gateway):
            async for frame in gateway:
                message = json.loads(frame)
                name, when = names.get(message.get("id")), "after" if message.get("op") == "reply" else "during"
                if name and not await self._reach(f"{when} {name}"):
                    return
                await worker.send(frame)

        with suppress(OSError, WebSocketException):
            bearer = {"Authorization": worker.request.headers["Authorization"]}
            async with connect(self.url().replace("http", "ws") + "/link", additional_headers=bearer) as gateway:
                both = [asyncio.create_task(direction(gateway)) for direction in (upward, downward)]
                await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
                for task in both:
                    task.cancel()
                await asyncio.gather(*both, return_exceptions=True)


@asynccontextmanager
async def separate_processes(folder, *documents):
    write(folder, *documents)
    async with AsyncExitStack() as stack:
        found, (project, tokens) = SeparateProcesses(folder, stack), parts(folder)
        await found.start_redis()
        stack.push_async_callback(
            lambda: asyncio.gather(found.redis.kill(), *(each.kill() for each in found.gateways.values()))
        )
        await found.start_gateway()
        relay = await stack.enter_async_context(serve(found.relay, "127.0.0.1", 0))
        found.supervisor = Supervisor(
            project, tokens, f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}", folder, print
        )
        supervising = asyncio.create_task(found.supervisor.serve())
        stack.push_async_callback(asyncio.wait, [supervising])
        stack.callback(supervising.cancel)
        yield found


if __name__ == "__main__":
    asyncio.run(gateway(Path(sys.argv[1]), sys.argv[2]))
