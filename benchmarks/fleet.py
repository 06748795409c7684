"""In a cluster: what the idle platform holds, how soon a zombie works, and what many Agents cost the operator."""

import asyncio
import re
import time
import uuid
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figures import rounded, row, spread
from benchmarks.recovery import bare
from tests.e2e.cluster import COMPONENT, SYSTEM, Namespace, install, leader
from tests.support.manifests import ECHO, agent, python, resource, swarm
from tests.support.waiting import until

ROUNDS, AGENTS, QUIET_SECONDS = 9, 500, 65
CLOCK = """
@agent.task
async def main():
    return time.time()
"""
PLAN = [
    {"id": "before", "agent": "clock"},
    python("zombie", "import time; print(time.time() - float(input()))", "$before.result"),
]


async def mebibytes(pod: str, field: str = "VmRSS", space: Any = None) -> float:
    """Of the pod's largest process. In an agent's pod, that is not process 1."""
    status = await (space or Namespace(SYSTEM)).kubectl("exec", pod, "--", "sh", "-c", "cat /proc/[0-9]*/status; true")
    return max(map(int, re.findall(rf"{field}:\s+(\d+)", status.out))) / 1024


async def idle() -> None:
    for role in ("operator", "guardian", "gateway", "redis"):
        pods = await Namespace(SYSTEM).list("pods", f"{COMPONENT}={role}")
        sizes = [await mebibytes(each["metadata"]["name"]) for each in pods]
        row(f"Idle: {len(pods)} {role}", f"{rounded(sum(sizes))} MiB")


async def zombie(space: Any, name: str, warm: int) -> float:
    """It keeps still meanwhile, because kubectl would take a core."""
    await until(lambda: in_stock(space, name, warm), every=0.5)
    await asyncio.sleep(3 if warm else 0)
    await space.apply(resource("Run", run := uuid.uuid4().hex, swarm=name, plan=PLAN))
    await asyncio.sleep(4)
    return float((await space.ended(run))["result"]["stdout"])


async def in_stock(space: Any, name: str, count: int) -> bool:
    pods = await space.list("pods", f"hivelet.dev/role=zombie,hivelet.dev/swarm={name}")
    return [each["status"]["phase"] for each in pods] == ["Running"] * count


async def zombies(space: Any) -> None:
    teams = swarm("cold", agents=["clock"]), swarm("warm", zombies={"warm": 1}, agents=["clock"])
    await space.apply(agent("clock", CLOCK), *teams)
    await space.kubectl("wait", "--for=condition=Ready", "agents,swarms", "--all", "--timeout=120s")
    rounds = [
        (await bare(space), await zombie(space, "cold", 0), await zombie(space, "warm", 1)) for _ in range(ROUNDS)
    ]
    row("A bare pod", spread([each[0] * 1000 for each in rounds], "ms"))
    for index, title in enumerate(("A cold zombie", "A warm zombie"), 1):
        row(
            title,
            spread([each[index] * 1000 for each in rounds], "ms"),
            spread([each[index] / each[0] for each in rounds]),
        )


async def writes(space: Any) -> float:
    """By the API server's own count, which has those that change nothing too. A Deployment's status is not ours."""
    page = (await space.kubectl("get", "--raw", "/metrics")).out
    lines = "\n".join(line for line in page.splitlines() if line.startswith("apiserver_request_total"))
    return sum(
        sample.value
        for family in text_string_to_metric_families(lines)
        for sample in family.samples
        if sample.labels["verb"] not in ("GET", "LIST", "WATCH")
        and (sample.labels["resource"], sample.labels["subresource"])
        in (("agents", ""), ("agents", "status"), ("serviceaccounts", ""), ("deployments", ""))
    )


async def crowd(space: Any) -> None:
    async def all_ready() -> bool:
        return bool((await space.kubectl("get", "agents", "--no-headers")).out.count(" True ") == AGENTS)

    begun = time.perf_counter()
    await space.apply(*(agent(f"a{number}", ECHO, scaling={"min": 0}) for number in range(AGENTS)))
    row(f"`kubectl apply` of {AGENTS} Agents", f"{rounded(time.perf_counter() - begun)} s")
    await until(all_ready, seconds=600, every=2)
    row("From its start until all are Ready", f"{rounded(time.perf_counter() - begun)} s")
    before = await writes(space)
    await asyncio.sleep(QUIET_SECONDS)
    row(f"Writes in the next {QUIET_SECONDS} s", f"{await writes(space) - before:.0f}")
    row("The operator's peak", f"{rounded(await mebibytes(await leader(), 'VmHWM'))} MiB")


async def main() -> None:
    await Namespace(SYSTEM).create()
    await install()
    await idle()
    for measure in (zombies, crowd):
        await (space := Namespace(f"bench-{uuid.uuid4().hex[:8]}")).create()
        await measure(space)
        await space.kubectl("delete", "namespace", space.name, "--wait=false")


if __name__ == "__main__":
    asyncio.run(main())
