"""Replicas and zombies follow demand."""

import asyncio

from hivelet import Client
from tests.e2e.cluster import condition, gateway
from tests.support.manifests import agent, python, resource, swarm
from tests.support.waiting import until

HOLDS = """
async def hold(name):
    Path("/tmp", f"holds-{name}").touch()
    while not Path("/tmp", name).exists():
        await asyncio.sleep(0.1)
    return os.uname().nodename

@agent.task
async def main(ctx, text: str):
    return await ctx.step(hold, text) if text else "awake"
"""
HOST = python("a", "import os, time\ntime.sleep(2)\nprint(os.uname().nodename, end='')")


def names(pods):
    return {each["metadata"]["name"] for each in pods}


async def test_an_agent_goes_from_zero_to_max_and_back_and_keeps_the_pod_that_works(space):
    await space.apply(agent("a", HOLDS, scaling={"min": 0, "max": 3, "idleSeconds": 3}))
    await space.bind("caller")
    ready = condition(await space.reaches("agent/a", status="True"))
    assert await space.list("pods") == []
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client:
        assert [each["name"] for each in await client._json("GET", "agents")] == ["a"]
        assert await client.call("a", "") == "awake"
        # The first pod takes all that it can, so that the long task is in a new one, which Kubernetes would remove.
        burst = [await client.send("a", "burst", wait=False) for _ in range(32)]
        pods = names(await space.ready("hivelet.dev/agent=a", 3))
        long = asyncio.create_task(client.call("a", "long"))

        async def holder():
            for name in pods:
                if not (await space.kubectl("exec", name, "--", "test", "-e", "/tmp/holds-long", check=False)).status:
                    return name
            return None

        busy = await until(holder, every=0.3)
        for name in pods:
            await space.kubectl("exec", name, "--", "touch", "/tmp/burst")
        assert names(await space.ready("hivelet.dev/agent=a", 1)) == {busy}
        await space.kubectl("exec", busy, "--", "touch", "/tmp/long")
        assert await long == busy
        assert {(await client.get("a", run.id)).state for run in burst} == {"completed"}
        await space.ready("hivelet.dev/agent=a", 0)
    assert condition(await space.get("agent/a")) == ready


async def test_tasks_race_for_warm_zombies_while_their_builder_is_killed(space):
    await space.apply(swarm(zombies={"warm": 2}))
    warm = names(await space.ready("hivelet.dev/role=zombie", 2))
    await space.apply(*(resource("Run", name, swarm="team", plan=[HOST]) for name in "abc"))

    async def started():
        return names(await space.zombies()) - warm

    await until(started)
    await space.kubectl("delete", "pods", "-l", "hivelet.dev/role=builder", "--force", "--grace-period=0")
    hosts = {(await space.ended(name))["result"]["stdout"] for name in "abc"}
    assert len(hosts) == 3
    assert warm < hosts

    async def warm_but_none_of(old):
        found = await space.zombies()
        return len(found) == 2 and not names(found) & old and found

    refilled = await until(lambda: warm_but_none_of(hosts), every=0.5)
    await space.apply(swarm(zombies={"warm": 2, "resources": {"limits": {"memory": "300Mi"}}}))
    replaced = await until(lambda: warm_but_none_of(names(refilled)), every=0.5)
    assert {each["spec"]["containers"][0]["resources"]["limits"]["memory"] for each in replaced} == {"300Mi"}

    # With its builder gone, only the operator's sweep removes them.
    await space.apply(agent("a", scaling={"min": 0}), resource("Swarm", "team", agents=["a"]))
    await space.gone("pods", "hivelet.dev/role=zombie")
