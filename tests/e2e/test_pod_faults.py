"""Each way in which a pod fails has a name, on its Agent or its task."""

import json

from tests.e2e.cluster import condition
from tests.support.manifests import ECHO, agent, native, python, resource, swarm
from tests.support.waiting import until

ABSENT = "localhost:1/absent:1"
HUGE = {"requests": {"cpu": "1000"}}


async def test_an_agent_says_what_is_wrong_with_its_pod_and_recovers(space):
    secret = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "own", "key": "key"}}}]
    small = {"limits": {"memory": "90Mi"}}
    faults = {
        "ImagePullBackOff": (agent("image", ECHO, image=ABSENT), "Check `spec.image`"),
        "Unschedulable": (agent("huge", ECHO, resources=HUGE), "Insufficient cpu"),
        "OOMKilled": (agent("greedy", "data = b'x' * 300_000_000", resources=small), "went over its 90Mi"),
        "InvalidCode": (
            agent("broken", "raise ValueError('no ' + os.environ['KEY'].strip())", env=secret),
            "ValueError: no [redacted]",
        ),
        "Crashed": (agent("crash", "print('last words', flush=True); os._exit(3)"), "status 3. last words"),
    }
    await space.apply(
        native("Secret", "own", stringData={"key": "dummy-key\n"}), *(each for each, _ in faults.values())
    )
    for reason, (document, said) in faults.items():
        found = await space.reaches(f"agent/{document['metadata']['name']}", status="False", reason=reason)
        assert said in condition(found)["message"]
    await space.kubectl("delete", "agents", "image", "huge", "greedy", "crash")
    await space.apply(agent("broken", ECHO))
    await space.reaches("agent/broken", status="True")


async def test_a_quota_holds_a_task_until_there_is_room(space):
    await space.apply(swarm(), agent("a", ECHO, scaling={"min": 0}))
    await space.reaches("swarm/team", status="True")
    await space.apply(native("ResourceQuota", "few", spec={"hard": {"pods": "3"}}))

    async def counted():
        return (await space.get("resourcequota/few"))["status"].get("used")

    await until(counted, every=0.3)
    await space.apply(
        resource("Run", "zombie", swarm="team", plan=[python("a", "pass")]), resource("Run", "agent", agent="a")
    )
    for what in ("run/zombie", "agent/a", "run/agent"):
        assert "exceeded quota: few" in condition(await space.reaches(what, reason="QuotaExceeded"))["message"]
    await space.kubectl("delete", "resourcequota/few")
    assert [(await space.ended(name))["status"] for name in ("zombie", "agent")] == ["True", "True"]


async def test_a_task_says_what_is_wrong_with_its_zombie_and_only_an_eviction_is_worth_a_retry(space):
    wait = python(
        "wait", "import os, time\nopen('/tmp/begun', 'w')\nwhile not os.path.exists('/tmp/go'): time.sleep(0.1)"
    )
    await space.apply(swarm(), resource("Run", "evicted", swarm="team", plan=[wait]))

    async def working(but=None):
        for name in {each["metadata"]["name"] for each in await space.zombies()} - {but}:
            if not (await space.kubectl("exec", name, "--", "test", "-e", "/tmp/begun", check=False)).status:
                return name
        return None

    async def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        await space.kubectl(
            "create",
            "--raw",
            f"/api/v1/namespaces/{space.name}/pods/{name}/eviction",
            "-f",
            "-",
            stdin=json.dumps(eviction),
        )

    await evict(first := await until(working, every=0.3))
    await space.kubectl("exec", await until(lambda: working(first), every=0.3), "--", "touch", "/tmp/go")
    assert (await space.ended("evicted"))["status"] == "True"

    faults = {
        "ImagePullBackOff": ({"image": ABSENT}, "Gave up after 3 attempts. Check `zombies.image`"),
        "InvalidImageName": ({"image": "Not An:Image"}, "`a`: Check `zombies.image`"),
        "Unschedulable": ({"resources": HUGE}, "The time ran out. Task `a` cannot start."),
    }
    for reason, (zombies, said) in faults.items():
        await space.apply(swarm(zombies=zombies, budget={"seconds": 6 if reason == "Unschedulable" else 90}))
        await space.apply(resource("Run", reason.lower(), swarm="team", plan=[python("a", "pass")]))
        status = await space.ended(reason.lower())
        assert (status["reason"], said in status["message"]) == (reason, True), status
    await space.gone("pods", "hivelet.dev/role=zombie")
