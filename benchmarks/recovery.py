"""In a cluster: how soon a dead worker's task resumes, an operator is replaced, and an agent at zero answers."""

import asyncio
import statistics
import time
import uuid
from typing import Any

from hivelet import Client
from tests.e2e.cluster import SYSTEM, Namespace, gateway, install, leader, pod, settled
from tests.e2e.reaper import reaper
from tests.support.manifests import ECHO, agent, resource
from tests.support.waiting import until

ROUNDS = 9
DIES = """
PROCESS = os.urandom(8).hex()

def here():
    return PROCESS, time.time()

@agent.task
async def main(ctx):
    process, then = await ctx.step(here)
    if process == PROCESS:
        os._exit(1)
    return time.time() - then
"""


async def resumed(space: Any, client: Client) -> float:
    await space.kubectl("rollout", "restart", "deployment/hivelet-agent-dies")
    await space.kubectl("rollout", "status", "deployment/hivelet-agent-dies")
    await space.ready("hivelet.dev/agent=dies", 2)
    return float(await client.call("dies"))


async def failed_over(space: Any, kill: Any, number: int) -> float:
    await settled()
    system, name = Namespace(SYSTEM), await leader()
    uid, begun = (await system.get(f"pod/{name}"))["metadata"]["uid"], time.perf_counter()
    await kill(uid)
    await space.apply(resource("GuardianPolicy", f"seen-{number}"))
    await space.kubectl("wait", "--for=condition=Ready", f"guardianpolicy/seen-{number}")
    seconds = time.perf_counter() - begun
    await system.kubectl("delete", "pod", name)
    return seconds


async def woken(space: Any, client: Client) -> float:
    await space.ready("hivelet.dev/agent=sleeps", 0)
    begun = time.perf_counter()
    assert await client.call("sleeps", "Hi") == {"text": "Hi"}
    seconds = time.perf_counter() - begun
    await space.ready("hivelet.dev/agent=sleeps", 0)
    return seconds


async def bare(space: Any) -> float:
    async with asyncio.timeout(60):
        await space.apply(pod("bare", ["python", "-c", "import time; print(time.time())"], restartPolicy="Never"))
        created = time.time()

        async def printed() -> str:
            return str((await space.kubectl("logs", "bare", check=False)).out)

        await asyncio.sleep(2)
        seconds = float(await until(printed, every=0.5)) - created
    await space.kubectl("delete", "pod/bare")
    return seconds


async def main() -> None:
    await Namespace(SYSTEM).create()
    await install()
    await (space := Namespace(f"bench-{uuid.uuid4().hex[:8]}")).create()
    await space.bind("caller")
    await space.apply(
        agent("dies", DIES, scaling={"min": 2}), agent("sleeps", ECHO, scaling={"min": 0, "idleSeconds": 1})
    )
    await space.kubectl("wait", "--for=condition=Ready", "agents", "--all")
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client, reaper() as kill:
        pairs = [(await woken(space, client), await bare(space)) for _ in range(ROUNDS)]
        figures = {
            "An agent at zero answers": [pair[0] for pair in pairs],
            "A bare pod runs its first statement": [pair[1] for pair in pairs],
            "A dead worker's task resumes": [await resumed(space, client) for _ in range(ROUNDS)],
            "Another operator works": [await failed_over(space, kill, number) for number in range(ROUNDS)],
        }
    for title, seconds in figures.items():
        print(f"| {title} | {statistics.median(seconds):.1f} s | {min(seconds):.1f} to {max(seconds):.1f} s |")
    await space.kubectl("delete", "namespace", space.name, "--wait=false")


if __name__ == "__main__":
    asyncio.run(main())
