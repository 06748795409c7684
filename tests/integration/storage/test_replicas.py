"""A call that must not be repeated is made only once a replica has the record that it has begun."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

import pytest
from redis.asyncio import Redis

from hivelet import limits
from hivelet.local.redis import find_server
from tests.support.manifests import agent
from tests.support.servers.external_agent import external_agent
from tests.support.servers.programs import free_port, server
from tests.support.waiting import until

pytestmark = pytest.mark.own_redis
TOOLS = """
@agent.tool()
async def pay() -> str:
    note("paid")
    return "Paid."

@agent.tool(read_only=True)
async def look() -> str:
    return "Seen."

@agent.task
async def main(ctx, text: str):
    if text == "remote":
        return await ctx.tool("crm/refund", invoice="A-1", amount=5)
    return await ctx.tool(pay if text == "own" else look)
"""


class Pair:
    def __init__(self, master, replica):
        self.master, self._replica = master, replica

    def stall(self):
        os.kill(self._replica.pid, signal.SIGSTOP)

    def resume(self):
        os.kill(self._replica.pid, signal.SIGCONT)

    async def is_waited_for(self):
        return any(each["cmd"] == "wait" and "b" in each["flags"] for each in await self.master.client_list())


@pytest.fixture
async def pair(tmp_path, monkeypatch):
    master, replica = free_port(), free_port()
    common = [await find_server(print), "--bind", "127.0.0.1", "--appendonly", "yes", "--repl-diskless-sync-delay", 0]
    async with (
        server(tmp_path / "master", master, *common, "--port", master),
        server(tmp_path / "replica", replica, *common, "--port", replica, "--replicaof", "127.0.0.1", master) as child,
        Redis(port=master) as client,
    ):
        await client.set("written", 1)
        await until(lambda: client.wait(1, 100))
        monkeypatch.setenv("HIVELET_REDIS_URL", f"redis://127.0.0.1:{master}")
        yield (found := Pair(client, child))
        found.resume()


@pytest.fixture
def clerk(start, pair, crm):
    @asynccontextmanager
    async def running():
        clerk = agent("a", TOOLS, tools=["crm/*"], mcpServers=[{"name": "crm", "url": crm.url}])
        async with start(clerk) as hive:
            pair.stall()
            yield hive, lambda: len(hive.notes()) + len(crm.calls)

    return running


@pytest.mark.parametrize("tool", ["own", "remote"])
async def test_a_call_waits_for_the_replica(clerk, pair, tool):
    async with clerk() as (hive, made):
        assert (await hive.run("a", {"text": "read"})).result == "Seen."
        id = await hive.submit("a", {"text": tool})
        await until(pair.is_waited_for)
        assert made() == 0
        pair.resume()
        assert ((await hive.result(id)).error, made()) == (None, 1)


@pytest.mark.parametrize("tool", ["own", "remote"])
async def test_a_call_that_no_replica_confirms_is_not_made(clerk, monkeypatch, tool):
    monkeypatch.setattr(limits, "REPLICA_SECONDS", 1)
    async with clerk() as (hive, made):
        error = (await hive.run("a", {"text": tool})).error
        assert (error.reason, "The call was not made" in error.message, made()) == ("Unavailable", True, 0)


async def test_a_message_to_an_external_agent_waits_for_the_replica(start, pair):
    async with external_agent() as outside, start(agent("x", a2a={"url": f"http://127.0.0.1:{outside.port}"})) as hive:
        pair.stall()
        running = asyncio.create_task(hive.run("x", {"text": "Hi"}))
        await until(pair.is_waited_for)
        assert outside.heard == []
        pair.resume()
        assert ((await running).error, len(outside.heard)) == (None, 1)
