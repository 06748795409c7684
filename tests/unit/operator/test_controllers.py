"""The operator's decisions. tests/e2e covers it on a cluster."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from hivelet.errors import HiveletError
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.pools import WorkerPool
from hivelet.swarm.builder.pods import zombie_of
from hivelet_operator.cluster.status import ConditionResult, summarize
from hivelet_operator.controllers.orphans import is_orphan
from hivelet_operator.controllers.readiness import readiness
from hivelet_operator.pki import ca_bundle
from hivelet_operator.render import children as render_children
from hivelet_operator.runtime.workqueue import WorkQueue
from hivelet_operator.settings import PlatformSettings
from tests.support.manifests import ROOT, agent, resource, swarm
from tests.support.waiting import until

PLATFORM = PlatformSettings(namespace="system", image="hivelet:1")


def parsed(document):
    return KINDS[document["kind"]].model_validate(document)


def names(children, kind):
    return [child["metadata"]["name"] for child in children if child["kind"] == kind]


def test_a_swarm_gets_only_the_roles_that_it_uses():
    full = render_children.swarm_children(parsed(swarm()), PLATFORM)
    assert names(full, "Deployment") == [f"hivelet-{role}-team" for role in ("orchestrator", "planner", "builder")]
    assert names(full, "Role") == ["hivelet-builder-team"]
    assert [str(WorkerPool.of_account(name)) for name in names(full, "ServiceAccount")][-1] == "team/zombie"
    bare = render_children.swarm_children(
        parsed(resource("Swarm", "team", agents=["a"], planner={"agent": "a"})), PLATFORM
    )
    assert (names(bare, "Deployment"), names(bare, "Role")) == (["hivelet-orchestrator-team"], [])


def test_a_users_image_is_for_zombies_alone():
    team = parsed(swarm(zombies={"image": "own:1"}))
    pods = [child["spec"]["template"] for child in render_children.swarm_children(team, PLATFORM) if "spec" in child]
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {"hivelet:1"}
    assert render_children.zombie_pod(team, team.spec.zombies, PLATFORM)["spec"]["containers"][0]["image"] == "own:1"


@pytest.mark.parametrize(
    ("given", "memory"),
    [
        ({}, ("64Mi", "512Mi")),
        ({"limits": {"memory": "60M"}}, ("60M", "60M")),
        ({"requests": {"memory": "1Gi"}}, ("1Gi", "1Gi")),
    ],
)
def test_default_resources_give_way(given, memory):
    _, deployment = render_children.agent_children(parsed(agent("a", resources=given)), PLATFORM)
    found = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert (found["requests"]["memory"], found["limits"]["memory"]) == memory


def test_new_code_needs_a_new_pod_and_new_instructions_do_not():
    def children(loaded="", **spec):
        return render_children.agent_children(parsed(agent("a", code=None, **spec)), PLATFORM, loaded)

    assert children() == children(instructions="Other.")
    assert children()[1]["spec"]["template"] != children("other files")[1]["spec"]["template"]
    assert children(env=[{"name": "A", "value": "1"}]) != children()


def test_a_condition_keeps_its_time_until_it_flips():
    found = {"metadata": {"generation": 2}}
    found["status"] = summarize(found, {"Ready": ConditionResult("False", "A", "")}, "first")
    times = [
        summarize(found, {"Ready": ConditionResult(status, "B", "")}, "later")["conditions"][0]
        for status in ("False", "True")
    ]
    assert [each["lastTransitionTime"] for each in times] == ["first", "later"]


@pytest.mark.parametrize(
    ("kind", "verdict", "added"),
    [
        ("Ready", ConditionResult("True", "Ready", ""), []),
        ("Ready", ConditionResult("False", "SecretMissing", ""), ["Reconciling"]),
        ("Ready", ConditionResult("False", "InvalidCode", ""), ["Stalled"]),
        ("Succeeded", ConditionResult("Unknown", "Running", ""), ["Reconciling"]),
        ("Succeeded", ConditionResult("False", "AgentError", ""), ["Stalled"]),
    ],
)
def test_flux_is_told_whether_to_wait(kind, verdict, added):
    conditions = summarize({"metadata": {"generation": 1}}, {kind: verdict}, "now")["conditions"]
    assert [(each["type"], each["status"]) for each in conditions] == [
        (kind, verdict.status),
        *((each, "True") for each in added),
    ]


def pod(status, seconds=0, metadata=None):
    made = (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()
    own = {"name": "hivelet-x", "uid": "1", "creationTimestamp": made, "labels": {}, **(metadata or {})}
    return {"metadata": own, "status": status}


def container(**state):
    return {"containerStatuses": [{"name": "sidecar", "state": {}}, {"name": "worker", "state": state}]}


UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


@pytest.mark.parametrize(
    ("status", "cause"),
    [
        ({"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory."}, ("Evicted", False)),
        (
            {"phase": "Failed", "reason": "Evicted", "message": 'EmptyDir "a" exceeds the limit "1Mi".'},
            ("Evicted", True),
        ),
        (container(waiting={"reason": "ErrImagePull"}), ("ImagePullBackOff", False)),
        (container(waiting={"reason": "InvalidImageName"}), ("InvalidImageName", True)),
        (container(terminated={"exitCode": 1}), ("Crashed", False)),
        (container(terminated={"exitCode": 0}), None),
        (UNSCHEDULABLE, None),
        ({"phase": "Pending"}, None),
    ],
)
def test_why_a_zombie_died_and_whether_another_would(status, cause):
    zombie = zombie_of(pod(status), "")
    assert (zombie.cause and (zombie.cause.reason, zombie.cause.final)) == cause
    assert bool(zombie.pending_cause) == (status is UNSCHEDULABLE)


@pytest.mark.parametrize(
    ("wanted", "counts", "status", "seconds", "may_sleep", "verdict"),
    [
        (0, (0, 0, 0), None, 0, True, ("True", "Ready")),
        (1, (1, 1, 0), {}, 1, True, ("True", "Ready")),
        (1, (1, 1, 0), {}, 61, True, ("False", "Progressing")),
        (1, (1, 1, 0), {}, 1, False, ("False", "Progressing")),
        (1, (2, 1, 1), {}, 1, False, ("False", "Progressing")),
        (2, (2, 2, 1), {}, 1, False, ("True", "Ready")),
        (2, (2, 2, 1), UNSCHEDULABLE, 1, False, ("True", "Unschedulable")),
        (1, (2, 1, 1), UNSCHEDULABLE, 1, False, ("False", "Unschedulable")),
        (1, (1, 1, 0), container(terminated={"exitCode": 78}), 1, True, ("False", "InvalidCode")),
    ],
)
def test_ready_means_that_the_current_spec_can_answer(wanted, counts, status, seconds, may_sleep, verdict):
    _, deployment = render_children.agent_children(
        parsed(agent("a", scaling={"min": 0, "max": 2})), PLATFORM, "", wanted
    )
    deployment["metadata"]["generation"] = 1
    deployment["status"] = dict(zip(("replicas", "updatedReplicas", "availableReplicas"), counts, strict=True))
    deployment["status"]["observedGeneration"] = 1
    own = deployment["spec"]["template"]["metadata"]
    older = pod(container(terminated={"exitCode": 1}), 0, {**own, "annotations": {}})
    pods = [] if status is None else [older, pod(status, seconds, own)]
    found = readiness(deployment, pods, may_sleep=may_sleep, was_ready=False)
    assert (found.status, found.reason) == verdict


def test_an_orphan_has_no_builder_or_ended_long_ago():
    zombie = {"labels": {"hivelet.dev/role": "zombie", "hivelet.dev/swarm": "team"}}
    pods = [pod({"phase": phase}, age, zombie) for phase, age in (("Running", 999), ("Failed", 5), ("Failed", 999))]
    assert [is_orphan(each, ["team"]) for each in pods] == [False, False, True]
    assert all(is_orphan(each, []) for each in pods)


def test_a_replaced_authority_counts_for_ten_minutes():
    data = {"gateway": "old"}
    for now, trusted in ((1000, "new\nold\n"), (1599, "new\nold\n"), (1600, "new\n")):
        data = ca_bundle.updated(data, {"gateway": "new"}, now)
        assert ca_bundle.bundle(data, "gateway") == trusted
    assert ca_bundle.updated(data, {}, 1600) == {}


async def test_a_namespace_with_many_runs_holds_up_no_other():
    served = []

    async def reconcile(key):
        served.append(key[0])

    queue = WorkQueue(reconcile, group=lambda key: key[0])
    for key in [*(("busy", number) for number in range(100)), ("calm", 0), ("calm", 1)]:
        queue.add(key)
    serving = asyncio.create_task(queue.serve(1))
    await until(lambda: len(served) == 102)
    serving.cancel()
    assert served[:5] == ["busy", "calm", "busy", "calm", "busy"]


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


async def test_the_docs_health_check_for_argo_cd(bench):
    script = re.search(r"health.lua: \|\n(.*?)```", (ROOT / "docs/reference/status.md").read_text(), re.DOTALL)[1]
    program = f"local obj = cjson.decode(ARGV[1]) return (function() {script} end)().status"
    found = {"metadata": {"generation": 1}, "status": {"observedGeneration": -1}}
    assert await bench.engine.database.redis.eval(program, 0, json.dumps(found)) == b"Progressing"
    for status, reason, health in (
        ("True", "Ready", b"Healthy"),
        ("False", "NoModel", b"Progressing"),
        ("False", "InvalidCode", b"Degraded"),
        ("False", "Suspended", b"Suspended"),
    ):
        found["status"] = summarize(found, {"Ready": ConditionResult(status, reason, "")}, "now")
        assert await bench.engine.database.redis.eval(program, 0, json.dumps(found)) == health


def test_a_users_own_spread_replaces_the_default():
    spread = [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]
    given = agent("a", scaling={"min": 2}, podTemplate={"spec": {"topologySpreadConstraints": spread}})
    _, deployment = render_children.agent_children(
        KINDS["Agent"].model_validate(given), PlatformSettings(namespace="s", image="i")
    )
    assert deployment["spec"]["template"]["spec"]["topologySpreadConstraints"] == spread
