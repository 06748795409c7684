"""In a cluster: twenty minutes of mixed work, and each role's memory along the way."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from benchmarks.figures import rounded, row
from benchmarks.fleet import mebibytes
from hivelet import Client
from tests.e2e.cluster import COMPONENT, SYSTEM, Namespace, gateway, install, pod, service
from tests.support.manifests import agent, profile, python, resource, swarm

MINUTES = (5, 10, 15, 20)
# Redis is flat only once runs expire, and audit records go, as fast as they come.
SETTINGS = ["gateway.retentionSeconds=60", "gateway.auditRecords=2000"]
SETTINGS += [f"{role}.replicas=1" for role in ("operator", "guardian", "gateway")]
MODEL = """
import asyncio
from hivelet.testing import ScriptedModel

async def main():
    (model := ScriptedModel()).script = lambda request: "One two three."
    async with model._serving("0.0.0.0", 8001):
        await asyncio.Future()

asyncio.run(main())
"""
WORKS = """
@agent.task
async def main(ctx, text: str):
    await ctx.publish("news", {"text": text})
    return await ctx.step(str.upper, text) + await ctx.call("helps", text)

@agent.task
async def talk(ctx, text: str):
    return await ctx.invoke(text, stream=True)
"""
HELPS = """
@agent.task
async def main(text: str):
    return text

@agent.on("news")
async def hear(text: str):
    return len(text)
"""


async def sizes(space: Any) -> dict[str, float]:
    found = {}
    for where in (Namespace(SYSTEM), space):
        for each in await where.list("pods", "hivelet.dev/role notin (zombie),!app"):
            labels, name = each["metadata"]["labels"], each["metadata"]["name"]
            role = labels.get("hivelet.dev/agent") or labels.get("hivelet.dev/role") or labels[COMPONENT]
            found[role] = await mebibytes(name, space=where)
    return found


async def soak(space: Any, client: Client) -> None:
    done: Counter[str] = Counter()

    async def steps(id: str) -> None:
        assert await client.call("works", id) == id.upper() + id

    async def tokens(id: str) -> None:
        assert [each async for each in client.stream("works", id, task="talk")][-1].result == "One two three."

    async def zombies(id: str) -> None:
        await space.apply(resource("Run", id, swarm="team", plan=[python("only", "print(input())", id)]))
        await asyncio.sleep(5)
        assert id in (await space.ended(id))["result"]["stdout"]
        await space.kubectl("delete", f"run/{id}")

    async def keep_at(work: Callable[[str], Awaitable[None]], every: float) -> None:
        while True:
            await asyncio.gather(work(uuid.uuid4().hex), asyncio.sleep(every))
            done[work.__name__] += 1

    begun, samples = time.monotonic(), []
    async with asyncio.TaskGroup() as group:
        load = [group.create_task(keep_at(*each)) for each in ((steps, 0.1), (tokens, 0.5), (zombies, 15))]
        for minute in MINUTES:
            await asyncio.sleep(begun + 60 * minute - time.monotonic())
            samples.append(await sizes(space))
        for task in load:
            task.cancel()
    row("MiB after", *(f"{minute} minutes" for minute in MINUTES))
    for role in samples[0]:
        row(role, *(rounded(each[role]) for each in samples))
    print("Runs:", dict(done))


async def main() -> None:
    await Namespace(SYSTEM).create()
    await install(*SETTINGS)
    await (space := Namespace(f"bench-{uuid.uuid4().hex[:8]}")).create()
    await space.bind("caller")
    await space.apply(
        pod("model", ["python", "-c", MODEL]),
        service("model", 8001),
        profile("http://model:8001/v1"),
        agent("works", WORKS, agents=["helps"], events={"publish": ["news"]}),
        agent("helps", HELPS, events={"subscribe": ["news"]}),
        swarm(),
    )
    await space.kubectl("wait", "--for=condition=Ready", "pods,agents,swarms", "--all", "--timeout=120s")
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client:
        await soak(space, client)
    await space.kubectl("delete", "namespace", space.name, "--wait=false")


if __name__ == "__main__":
    asyncio.run(main())
