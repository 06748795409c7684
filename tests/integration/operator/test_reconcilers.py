"""The operator's reconcilers, against a bare API server and a real gateway. tests/e2e covers what needs pods."""

import asyncio
from datetime import UTC, datetime, timedelta

from hivelet.gateway.core.records.tasks import TaskState
from hivelet_operator.cluster.run_metadata import PARENT
from hivelet_operator.cluster.status import format_time
from tests.integration.operator.conftest import run
from tests.support.manifests import ECHO, agent, native, policy, profile, swarm
from tests.support.waiting import until

CHILDREN = ("Deployment", "ServiceAccount", "Role", "RoleBinding", "NetworkPolicy")
WORKER = "hivelet-agent-a"


async def objects(operator, *kinds):
    return {
        (kind, each["metadata"]["name"]): each
        for kind in kinds
        for each in await operator.kube.find(kind, operator.namespace)
    }


async def test_an_agent_is_ready_once_its_deployment_is_available(operator):
    await operator.create(agent("a", ECHO))
    await operator.reconcile()
    assert await operator.condition("Agent", "a") == ("False", "Progressing")
    assert list(operator.bench.catalog.agents) == ["a"]
    (owner,) = (await operator.get("Deployment", WORKER))["metadata"]["ownerReferences"]
    assert owner["uid"] == (await operator.get("Agent", "a"))["metadata"]["uid"]
    await operator.roll_out()
    assert await operator.condition("Agent", "a") == ("True", "Ready")


async def test_a_pass_over_an_unchanged_namespace_writes_nothing(operator):
    await operator.create(agent("a", ECHO), swarm(), policy())
    await operator.roll_out()
    before = await objects(operator, *CHILDREN, "Agent", "Swarm", "GuardianPolicy", "Event")
    assert ("Role", "hivelet-builder-team") in before
    await operator.reconcile()
    assert await objects(operator, *CHILDREN, "Agent", "Swarm", "GuardianPolicy", "Event") == before


async def test_a_changed_or_deleted_child_is_restored(operator):
    await operator.create(agent("a", ECHO), swarm())
    await operator.roll_out()
    worker, role = await operator.get("Deployment", WORKER), await operator.get("Role", "hivelet-builder-team")
    await operator.kube.merge(worker, {"spec": {"paused": True, "replicas": 3}})
    await operator.kube.merge(role, {"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]})
    await operator.kube.delete(await operator.get("ServiceAccount", WORKER))
    await operator.reconcile()
    assert (await operator.get("Deployment", WORKER))["spec"] == worker["spec"]
    assert (await operator.get("Role", "hivelet-builder-team"))["rules"] == role["rules"]
    assert await operator.get("ServiceAccount", WORKER)


async def test_a_swarm_that_no_longer_has_zombies_loses_its_builder(operator):
    await operator.create(agent("a", ECHO), swarm(agents=["a"]))
    await operator.reconcile()
    builder = {(kind, "hivelet-builder-team") for kind in ("Deployment", "Role", "RoleBinding")}
    assert builder <= (await objects(operator, *CHILDREN)).keys()
    await operator.kube.merge(await operator.get("Swarm", "team"), {"spec": {"zombies": None}})
    await operator.reconcile()
    assert builder.isdisjoint(await objects(operator, *CHILDREN))
    assert await operator.get("Deployment", "hivelet-orchestrator-team")


async def test_an_agent_names_a_missing_secret_and_recovers_when_it_comes(operator):
    keyed = profile("http://model/v1", model={"apiKeySecret": {"name": "keys", "key": "key"}})
    await operator.create(keyed, agent("a", model={"profile": "scripted"}))
    await operator.roll_out()
    assert await operator.condition("Agent", "a") == ("False", "SecretMissing")
    await operator.create(native("Secret", "keys", stringData={"key": "dummy-key"}))
    await operator.roll_out()
    assert await operator.condition("Agent", "a") == ("True", "Ready")
    assert "dummy-key" not in str(await objects(operator, "Agent", "CapabilityProfile", "Deployment", "Event"))


async def test_a_suspended_agent_has_no_replicas(operator):
    await operator.create(agent("a", ECHO))
    await operator.roll_out()
    await operator.kube.merge(await operator.get("Agent", "a"), {"spec": {"suspend": True}})
    await operator.reconcile()
    assert await operator.condition("Agent", "a") == ("False", "Suspended")
    assert (await operator.get("Deployment", WORKER))["spec"]["replicas"] == 0


async def test_a_task_wakes_an_agent_that_has_scaled_to_zero(operator):
    async def replicas():
        return (await operator.get("Deployment", WORKER))["spec"]["replicas"]

    await operator.create(agent("a", scaling={"min": 0}), profile("http://model/v1"))
    await operator.reconcile()
    await operator.kube.merge(await operator.get("Deployment", WORKER), {"spec": {"replicas": 0}})
    await operator.roll_out()
    assert await replicas() == 0
    scaling = asyncio.create_task(operator.scaler.serve())
    try:
        await operator.bench.submit()
        assert await until(replicas, every=0.1) == 1
    finally:
        scaling.cancel()


async def test_a_run_waits_for_its_agent_is_submitted_once_and_shows_its_result(operator):
    key, bench = (operator.namespace, "one"), operator.bench
    await operator.create(agent("a"), profile("http://model/v1"), run("one"))
    await operator.reconcile()
    await operator.runs.reconcile(key)
    assert await operator.condition("Run", "one", "Succeeded") == ("Unknown", "Pending")
    await operator.roll_out()
    for _ in range(2):
        operator.runs.forget(key)
        await operator.runs.reconcile(key)
    assert await operator.condition("Run", "one", "Succeeded") == ("Unknown", "Running")
    assert await bench.runs.unfinished() == [(await operator.get("Run", "one"))["status"]["taskId"]]
    await bench.finish(await bench.take(), value={"n": 1})
    assert await operator.runs.reconcile(key) is None
    assert await operator.condition("Run", "one", "Succeeded") == ("True", "Completed")
    assert (await operator.get("Run", "one"))["status"]["result"] == {"n": 1}


async def test_deleting_a_run_cancels_it_and_no_other(operator):
    await operator.create(agent("a"), profile("http://model/v1"), run("kept"), run("deleted"))
    await operator.roll_out()
    ids = []
    for name in ("kept", "deleted"):
        await operator.runs.reconcile((operator.namespace, name))
        ids.append((await operator.get("Run", name))["status"]["taskId"])
    await operator.kube.delete(await operator.get("Run", "deleted"))
    await operator.caught_up()
    await operator.runs.cancel_deleted(operator.namespace)
    assert [(await operator.bench.runs.view(id)).state for id in ids] == [TaskState.QUEUED, TaskState.CANCELED]


async def test_a_schedule_starts_one_run_for_a_time_that_is_due(operator):
    await operator.create(agent("a", ECHO), run("rare", schedule={"cron": "0 0 29 2 *"}))
    await operator.roll_out()
    await operator.schedules.reconcile(key := (operator.namespace, "rare"))
    assert await operator.kube.find("Run", operator.namespace, PARENT) == []
    due = (datetime.now(UTC) - timedelta(hours=1)).replace(second=0, microsecond=0)
    # The second pass is the one after a crash between the new Run and the schedule's status.
    for _ in range(2):
        found = await operator.get("Run", "rare")
        await operator.kube.write_status(found, {**found["status"], "nextScheduleTime": format_time(due)})
        await operator.caught_up()
        await operator.schedules.reconcile(key)
    started = await operator.kube.find("Run", operator.namespace, PARENT)
    assert [each["metadata"]["name"] for each in started] == [f"rare-{due:%Y%m%d-%H%M}"]
