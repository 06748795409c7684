"""The operator's decisions. tests/e2e covers it on a cluster."""

import asyncio

import pytest

from hivelet.errors import HiveletError
from hivelet.resources.catalog import Seat
from hivelet.resources.kinds import KINDS
from hivelet.swarm.pods import cause_of
from hivelet_operator import render
from hivelet_operator.children import covers
from hivelet_operator.settings import Platform
from hivelet_operator.status import Verdict, summarize
from hivelet_operator.workqueue import WorkQueue
from tests.support.manifests import agent, resource, swarm
from tests.support.waiting import until

PLATFORM = Platform(namespace="system", image="hivelet:1")


def parsed(document):
    return KINDS[document["kind"]].model_validate(document)


def names(children, kind):
    return [child["metadata"]["name"] for child in children if child["kind"] == kind]


def test_a_swarm_gets_only_the_roles_that_it_uses():
    full = render.swarm_children(parsed(swarm()), PLATFORM)
    assert names(full, "Deployment") == [f"hivelet-{role}-team" for role in ("orchestrator", "planner", "builder")]
    assert names(full, "Role") == ["hivelet-builder-team"]
    assert [str(Seat.of_account(name)) for name in names(full, "ServiceAccount")][-1] == "team/zombie"
    bare = render.swarm_children(parsed(resource("Swarm", "team", agents=["a"], planner={"agent": "a"})), PLATFORM)
    assert (names(bare, "Deployment"), names(bare, "Role")) == (["hivelet-orchestrator-team"], [])


def test_a_users_image_is_for_zombies_alone():
    team = parsed(swarm(zombies={"image": "own:1"}))
    pods = [child["spec"]["template"] for child in render.swarm_children(team, PLATFORM) if "spec" in child]
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {"hivelet:1"}
    assert render.zombie_pod(team, team.spec.zombies, PLATFORM)["spec"]["containers"][0]["image"] == "own:1"


@pytest.mark.parametrize(
    ("given", "memory"),
    [
        ({}, ("64Mi", "512Mi")),
        ({"limits": {"memory": "60M"}}, ("60M", "60M")),
        ({"requests": {"memory": "1Gi"}}, ("1Gi", "1Gi")),
    ],
)
def test_default_resources_give_way(given, memory):
    _, deployment = render.agent_children(parsed(agent("a", resources=given)), PLATFORM, {})
    found = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert (found["requests"]["memory"], found["limits"]["memory"]) == memory


def test_new_code_needs_a_new_pod_and_new_instructions_do_not():
    def children(files=None, **spec):
        return render.agent_children(parsed(agent("a", code=None, **spec)), PLATFORM, files or {})

    assert covers(children(), children(instructions="Other."))
    assert not covers(children(), children({"app.py": b"changed"}))
    assert not covers(children(env=[{"name": "A", "value": "1"}]), children())


def test_a_condition_keeps_its_time_until_it_flips():
    found = {"metadata": {"generation": 2}}
    found["status"] = summarize(found, {"Ready": Verdict("False", "A", "")}, "first")
    times = [
        summarize(found, {"Ready": Verdict(status, "B", "")}, "later")["conditions"][0] for status in ("False", "True")
    ]
    assert [each["lastTransitionTime"] for each in times] == ["first", "later"]


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ({"phase": "Failed", "reason": "Evicted"}, "Evicted"),
        ({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}, "ImagePullBackOff"),
        ({"containerStatuses": [{"state": {"terminated": {"exitCode": 1}}}]}, "WorkerLost"),
        ({"containerStatuses": [{"state": {"terminated": {"exitCode": 0}}}]}, None),
        ({"phase": "Pending"}, None),
    ],
)
def test_why_a_pod_died(status, reason):
    cause = cause_of({"status": status})
    assert (cause and cause.reason) == reason


async def test_the_queue_retries_and_never_works_on_one_key_twice_at_once():
    log = []

    async def reconcile(key):
        log.append("start")
        if len(log) == 1:
            queue.add(key)
            queue.add(key)
        await asyncio.sleep(0)
        log.append("end")
        if len(log) == 4:
            raise HiveletError("Unavailable", "Later.")

    queue = WorkQueue(reconcile)
    queue.add("key")
    serving = asyncio.create_task(queue.serve(4))
    await until(lambda: len(log) == 6)
    serving.cancel()
    assert log == ["start", "end"] * 3
