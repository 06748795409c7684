"""Runs under a seeded schedule of kills, stalls and deploys. `CHAOS_SEED` chooses another."""

import asyncio
import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.chaos.checker import TOKENS, spend_differs, violations
from tests.e2e.cluster import COMPONENT, command, leader, pod, service, settled
from tests.e2e.reaper import reaper
from tests.support.manifests import ECHO, agent, native, profile, swarm
from tests.support.waiting import in_background, until

LEDGER = """
import json, socket, urllib.request, uuid

def tell(run, what, value):
    note = json.dumps([run, what, socket.gethostname(), value]).encode()
    return json.load(urllib.request.urlopen("http://world:8001/note", note))

def first(run):
    tell(run, "first", value := uuid.uuid4().hex)
    time.sleep(0.3)
    return value

async def second(run, value):
    time.sleep(await asyncio.to_thread(tell, run, "second", value))
    await asyncio.sleep(0.3)
    return value

@agent.task
async def main(ctx, text: str):
    # Every other deploy adds or removes this step, so that the runs in progress fit only every other time.
    if DEPLOYS % 4 in (1, 2):
        await ctx.step(tell, text, "added", "")
    value = await ctx.step(first, text)
    await ctx.tool("world/charge", run=text, value=value)
    echoed = await ctx.call("echo", {"value": value})
    await ctx.sleep(15 if text.endswith(("1", "6")) else 0.5)
    return await ctx.step(second, text, echoed["value"])
"""
SPENDER = """
@agent.task
async def main(ctx, text: str):
    replies = await asyncio.gather(*(ctx.invoke(text) for _ in range(6)), return_exceptions=True)
    for reply in replies:
        if isinstance(reply, BaseException) and getattr(reply, "reason", None) != "BudgetExceeded":
            raise reply
    return "spent"
"""
# With this, the SDK ignores what an earlier attempt has finished.
PLANTED = """
from hivelet.sdk.runtime import journal
began = journal.Journal.__init__

def forgetful(self, link, assignment, *rest):
    began(self, link, assignment.model_copy(update={"journal": {}}), *rest)

journal.Journal.__init__ = forgetful
"""
OWN = {
    "worker": "hivelet.dev/agent=ledger",
    **{role: f"hivelet.dev/role={role}" for role in ("zombie", "builder", "orchestrator")},
}
KILLS = [*OWN, "gateway", "operator", "guardian", "redis", "kube-apiserver"]
FAULTS = [*KILLS, "block a worker", "pause a gateway", "deploy"]
TOOLS = {"mcpServers": [{"name": "world", "url": "http://world:8000/mcp"}]}
PAUSE_SECONDS = 20


def ledger_agent(bug, deploys):
    code = f"DEPLOYS = {deploys}\n{bug}{LEDGER}"
    return agent("ledger", code, tools=["world/charge"], agents=["echo"], scaling={"min": 2}, **TOOLS)


async def deploy(space, runs, zombie_runs, seconds, bug):
    program = Path(__file__).with_name("world.py").read_text()
    world = pod("world", ["python", "-c", program, space.name, *map(str, (runs, zombie_runs, seconds))], port=8000)
    world["spec"]["volumes"] = [
        {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"audience": "hivelet", "path": "token"}}]}}
    ]
    world["spec"]["containers"][0]["volumeMounts"] = [{"name": "token", "mountPath": "/token"}]
    ports = service("world", 8000)
    ports["spec"]["ports"] = [{"name": f"p{port}", "port": port} for port in (8000, 8001)]
    # A long outage of the API server marks every pod unready, and the world must not be among the victims.
    ports["spec"]["publishNotReadyAddresses"] = True
    egress = {"podSelector": {"matchLabels": {"hivelet.dev/role": "zombie"}}, "policyTypes": ["Egress"]}
    egress["egress"] = [{"to": [{"podSelector": {"matchLabels": {"app": "world"}}}]}]
    await space.bind("caller", "author", "viewer")
    await space.apply(
        world,
        ports,
        profile("http://world:8001/v1", model={"parameters": {"max_tokens": 1000, "timeout": 30}}),
        {**native("NetworkPolicy", "zombies-tell-the-world", spec=egress), "apiVersion": "networking.k8s.io/v1"},
        ledger_agent(bug, 0),
        agent("echo", ECHO, scaling={"min": 0, "max": 2, "idleSeconds": 5}),
        agent("spender", SPENDER, budget={"tokens": TOKENS}),
        swarm(tools=["run_python", "world/charge"], zombies={"max": 4, **TOOLS}),
    )
    await space.kubectl("wait", "--for=condition=Ready", "agents,swarms", "--all", "--timeout=120s")
    await space.ready("app=world", 1)


class Faults:
    def __init__(self, kill, space, system, draw, bug):
        self._kill, self._space, self._system, self._draw, self._bug = kill, space, system, draw, bug
        self._deploys = 0
        self.killed, self.resuming = set(), []

    async def strike(self, victim):
        """Whether it could."""
        if victim == "kube-apiserver":
            await self._kill(victim)
            return bool((await self._space.kubectl("get", "--raw", "/readyz", check=False)).status)
        if victim == "block a worker":
            await self._space.kubectl("exec", "world", "--", "touch", "/tmp/block")
            return True
        if victim == "deploy":
            await self._space.apply(ledger_agent(self._bug, self._deploys + 1))
            self._deploys += 1
            return True
        return await (self._pause_gateway() if victim == "pause a gateway" else self._kill_pod(victim))

    async def _running(self, where, selector):
        return [each["metadata"] for each in await where.list("pods", selector) if each["status"]["phase"] == "Running"]

    async def _pause_gateway(self):
        pods = [
            each
            for each in await self._running(self._system, f"{COMPONENT}=gateway")
            if "deletionTimestamp" not in each
        ]
        if not (pods and (await self._kill(uid := self._draw.choice(pods)["uid"], signal.SIGSTOP)).out):
            return False

        async def resumed():
            return not (await self._kill(uid, signal.SIGCONT)).status

        async def resume():
            await asyncio.sleep(PAUSE_SECONDS)
            await until(resumed, seconds=240, every=0.3)

        self.resuming.append(asyncio.create_task(resume()))
        return True

    async def _kill_pod(self, victim):
        where, selector = (self._space, OWN[victim]) if victim in OWN else (self._system, f"{COMPONENT}={victim}")
        pods = await self._running(where, selector)
        if victim == "operator":
            leading = await leader()
            pods = [each for each in pods if each["name"] == leading]
        if not (pods and (await self._kill((chosen := self._draw.choice(pods))["uid"])).out):
            return False
        self.killed.add(chosen["name"])
        if victim != "zombie":
            # Or the kubelet would wait ever longer before each restart.
            await where.kubectl("delete", "pod", chosen["name"], "--wait=false", check=False)
        return True


async def sync_services(*spaces):
    """Has Kubernetes sync the Services twice a minute. After the API server's restart, it may wait 1,000 seconds."""
    while True:
        await asyncio.sleep(30)
        for each in spaces:
            await each.kubectl("annotate", "services", "--all", "--overwrite", f"synced={time.time()}", check=False)


async def chaos(space, system, *, runs, zombie_runs, victims, pause, bug=""):
    seed = int(os.environ.get("CHAOS_SEED", 1))
    schedule, choices, seconds = random.Random(seed), random.Random(seed), pause * sum(map(len, victims))
    await deploy(space, runs, zombie_runs, seconds, bug)
    async with reaper() as kill, in_background(sync_services(space, system)):
        await space.kubectl("exec", "world", "--", "touch", "/tmp/go")
        begun, faults = time.monotonic(), Faults(kill, space, system, choices, bug)
        for number, victim in enumerate(each for own in victims for each in schedule.sample(own, len(own))):
            await asyncio.sleep(begun + pause * (number + schedule.random()) - time.monotonic())

            async def struck(victim=victim):
                # Every request fails while the API server is down.
                with suppress(AssertionError):
                    return await faults.strike(victim)

            # After the API server's restart, Kubernetes may start no pod for a minute or two.
            await until(struck, seconds=240, every=0.3)
            print(f"{time.monotonic() - begun:5.0f} s: {victim}")

        await asyncio.gather(*faults.resuming)

        async def written():
            return (await space.kubectl("exec", "world", "--", "cat", "/tmp/ledger.json", check=False)).out

        ledger = json.loads(await until(written, seconds=400, every=2))
    with suppress(AssertionError):
        await space.gone("pods", "hivelet.dev/role=zombie")
    found = violations(ledger, [each["metadata"]["name"] for each in await space.zombies()], faults.killed)
    starts = [(run, value[0]) for run, what, value in ledger["effects"] if what == "start"]
    ends = Counter((run["kind"], run["state"], run["reason"]) for run in ledger["runs"].values())
    print(
        f"Seed {seed}, {time.monotonic() - begun:.0f} s: {dict(ends)}"
        f". Starts of steps: {len(starts)}, of which repeats: {len(starts) - len(set(starts))}"
        f". Violations: {dict(Counter(each[0] for each in found))}"
    )
    print(*found[:20], sep="\n")
    await settled()

    async def spend_agrees():
        # A dead gateway's reservations are charged only when they expire.
        usage = (await command("usage", "--by", "namespace", "--since", "2000-01-01", "--json", "-n", space.name)).out
        return usage and not spend_differs(ledger, json.loads(usage))

    await until(spend_agrees, seconds=120, every=5)
    assert len(ledger["runs"]) == runs
    seen = {what for _, what, _ in ledger["effects"]}
    assert seen >= ({"tokens", "blocked"} if FAULTS in victims else {"tokens"})
    return found


@pytest.mark.timeout(700)
async def test_short(space, system):
    assert await chaos(space, system, runs=120, zombie_runs=12, victims=[FAULTS], pause=5) == []


@pytest.mark.timeout(1800)
async def test_a_thousand_runs(space, system):
    assert await chaos(space, system, runs=1000, zombie_runs=60, victims=[FAULTS] * 5, pause=8) == []


@pytest.mark.timeout(700)
async def test_the_checker_finds_a_planted_bug(space, system):
    found = await chaos(space, system, runs=40, zombie_runs=0, victims=[["worker"]] * 2, pause=6, bug=PLANTED)
    assert "step repeated" in {each[0] for each in found}
