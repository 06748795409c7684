"""The operator reads from its watches, and does no harm when they lag or break."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from hivelet.gateway.core import schedule
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.k8s.kube import KubeError
from hivelet_operator.cluster import gateway as gateway_client
from hivelet_operator.cluster.run_metadata import PARENT
from hivelet_operator.cluster.status import condition, format_time
from hivelet_operator.cluster.watches import ObjectWatch, WatchScope
from hivelet_operator.controllers import namespaces
from hivelet_operator.controllers.runner import Controllers
from tests.integration.operator.conftest import PLATFORM, run
from tests.support.engine import count_scripts
from tests.support.local_mode import TESTER
from tests.support.manifests import ECHO, agent, native, policy, profile, swarm, within
from tests.support.waiting import in_background, until

WORKER = "hivelet-agent-a"
KEY = {"name": "keys", "key": "key"}


def leading(operator):
    """Runs all the controllers, as a replica does that has just become the leader."""
    platform = PLATFORM.model_copy(update={"watch_namespaces": [operator.namespace]})
    controllers = Controllers(operator.proxy.kube, platform)
    operator.connect(controllers.gateway)
    return in_background(controllers.reconcile_all())


async def catalog(operator):
    return await operator.bench.engine.catalogs.find(operator.namespace)


async def test_a_pass_lists_nothing_and_an_idle_namespace_needs_no_request(operator):
    await operator.create(agent("a", ECHO), swarm(zombies=None, agents=["a"]), policy(), profile("http://model/v1"))
    operator.proxy.requests.clear()
    await operator.roll_out()
    assert {each for each in operator.proxy.requests if each[0] in ("GET", "LIST")} == {("GET", "namespaces")}
    operator.proxy.requests.clear()
    await operator.reconcile()
    assert await operator.namespaces.reconcile(operator.namespace) == 30
    assert operator.proxy.requests == []


async def test_a_recheck_asks_only_for_a_secrets_version_and_notices_its_change(operator):
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": KEY}}]
    await operator.create(native("Secret", "keys", stringData={"key": "dummy-one"}), agent("a", ECHO, env=env))
    await operator.roll_out()
    before = (await operator.get("Deployment", WORKER))["spec"]["template"]
    operator.proxy.requests.clear()
    await operator.namespaces.reconcile(operator.namespace)
    assert operator.proxy.requests == [("GET", "secrets")]
    await operator.kube.merge(await operator.get("Secret", "keys"), {"stringData": {"key": "dummy-two"}})
    await operator.namespaces.reconcile(operator.namespace)
    assert (await operator.get("Deployment", WORKER))["spec"]["template"] != before


async def test_a_recheck_restores_what_redis_has_lost(operator):
    await operator.create(agent("a", ECHO))
    await operator.roll_out()
    tenant, database = operator.bench.catalog.tenant, operator.bench.engine.database
    await database.redis.delete(f"{database.prefix}:namespaces", versions := database.key(tenant, "versions"))
    await operator.namespaces.reconcile(operator.namespace)
    assert list((await catalog(operator)).agents) == ["a"]
    assert await database.redis.hlen(versions) == 1


async def test_a_quiet_namespace_costs_redis_nothing_until_it_has_work(operator, monkeypatch):
    monkeypatch.setattr(schedule, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(gateway_client, "_QUIET_SECONDS", 0)
    await operator.create(agent("a", ECHO, scaling={"min": 0, "idleSeconds": 10}), profile("http://model/v1"))
    await operator.roll_out()

    async def replicas():
        return (await operator.get("Deployment", "hivelet-agent-a"))["spec"]["replicas"]

    engine, ran = operator.bench.engine, count_scripts(operator.bench.engine, monkeypatch)
    async with in_background(operator.scaler.serve()):

        async def rests():
            ran.clear()
            await asyncio.sleep(2.5)
            await operator.namespaces.reconcile(operator.namespace)
            return await replicas() == 0 and {name for name, _ in ran} <= {"look"}

        await until(rests)
        await Runs(engine, await catalog(operator)).submit(Submission("one", "a", TESTER, {}))
        await until(replicas, seconds=20)


async def test_nothing_is_written_twice_while_the_watches_lag(operator):
    await operator.create(agent("a", ECHO), run("rare", schedule={"cron": "0 0 29 2 *"}))
    await operator.caught_up()
    await operator.schedules.reconcile(key := (operator.namespace, "rare"))
    found, due = await operator.get("Run", "rare"), datetime.now(UTC) - timedelta(hours=1)
    await operator.kube.write_status(found, {**found["status"], "nextScheduleTime": format_time(due)})
    await operator.caught_up()
    operator.proxy.held |= {"runs", "agents", "deployments", "serviceaccounts"}
    for _ in range(2):
        operator.proxy.requests.clear()
        await operator.namespaces.reconcile(operator.namespace)
        await operator.schedules.reconcile(key)
    assert operator.proxy.requests == []
    assert len(await operator.kube.find("Run", operator.namespace, PARENT)) == 1
    assert await operator.get("Deployment", WORKER)


async def test_a_namespace_whose_deletion_is_seen_late_is_archived_with_its_tasks(operator):
    await operator.create(agent("a"), profile("http://model/v1"))
    await operator.roll_out()
    runs, task = operator.bench.runs, await operator.bench.submit()
    operator.proxy.held.add("namespaces")
    await operator.kube.delete(await operator.kube.get("Namespace", "", operator.namespace))
    await operator.kube.delete(await operator.get("Agent", "a"))
    await operator.caught_up("Agent")
    operator.namespaces.note_change(operator.namespace)
    await operator.namespaces.reconcile(operator.namespace)
    assert list((await catalog(operator)).agents) == ["a"]
    assert (await runs.view(task)).state == TaskState.QUEUED
    operator.proxy.held.clear()
    await operator.caught_up()
    await operator.namespaces.reconcile(operator.namespace)
    assert await catalog(operator) is None


@pytest.mark.parametrize("plural", ["agents", "guardianpolicies", "namespaces", "runs"])
async def test_a_new_leader_removes_nothing_while_it_cannot_list(operator, plural, caplog):
    await operator.create(agent("a"), profile("http://model/v1"), policy(), run("one"))
    await operator.roll_out()
    await operator.runs.reconcile((operator.namespace, "one"))
    before, worker = await catalog(operator), await operator.get("Deployment", WORKER)
    operator.proxy.refused[plural] = 503
    async with leading(operator):
        await until(lambda: caplog.text.count("is not up to date") > 2)
        assert (await catalog(operator), await operator.get("Deployment", WORKER)) == (before, worker)
        assert len(await operator.bench.runs.unfinished()) == 1
        await operator.create(agent("b", ECHO))
        operator.proxy.refused.clear()
        await until(lambda: operator.get("Deployment", "hivelet-agent-b"))


async def test_events_alone_bring_a_namespace_in_line(operator, monkeypatch):
    for name in ("_WAITING_SECONDS", "_RECHECK_SECONDS"):
        monkeypatch.setattr(namespaces, name, 600 + len(name))
    await operator.create(agent("a"), profile("http://model/v1"), run("one"))
    await operator.roll_out()
    async with leading(operator):

        async def has_started():
            return condition(await operator.get("Run", "one"), "Succeeded").get("reason") == "Running"

        async def has_ended():
            return not await operator.bench.runs.unfinished()

        await until(has_started)
        await operator.kube.delete(await operator.get("Run", "one"))
        await until(has_ended)
        await operator.kube.delete(await operator.get("ServiceAccount", WORKER))
        await until(lambda: operator.get("ServiceAccount", WORKER))

        selecting = policy()
        selecting["spec"]["namespaceSelector"] = {"matchLabels": {"team": operator.namespace}}
        shared = await operator.kube.create(within("default", selecting))
        try:
            own = await operator.kube.get("Namespace", "", operator.namespace)
            await operator.kube.merge(own, {"metadata": {"labels": {"team": operator.namespace}}})

            async def policies():
                return list((await catalog(operator)).policies)

            assert await until(policies) == [f"default/{shared['metadata']['name']}"]
        finally:
            await operator.kube.delete(shared)


@pytest.fixture
async def watched(operator):
    """Yields a watch of the namespace's Agents, and the name before and after each change that it has reported."""
    seen = []

    def changed(*both):
        seen.append(tuple(each and each["metadata"]["name"] for each in both))

    await operator.create(agent("first", suspend=True))
    watch = ObjectWatch(operator.proxy.kube, WatchScope("Agent", operator.namespace), changed, dict, seconds=2)
    with pytest.raises(KubeError, match="not been listed"):
        watch.all(operator.namespace)
    async with in_background(watch.serve()):
        await until(lambda: seen == [(None, "first")])
        seen.clear()
        yield watch, seen


@pytest.mark.parametrize("fault", ["gone", "silence", 429])
async def test_a_broken_watch_lists_again_and_reports_what_it_missed(operator, watched, fault, caplog):
    (_, seen), proxy = watched, operator.proxy
    proxy.held.add("agents")
    await operator.kube.delete(await operator.get("Agent", "first"))
    await operator.create(agent("second", suspend=True, description="x" * 500, instructions="long " * 4_000))
    if fault == 429:
        proxy.refused["agents"] = fault
        await until(lambda: "Refused." in caplog.text)
        proxy.refused.clear()
    elif fault == "gone":
        await proxy.expire("agents")
    await until(lambda: seen == [("first", None), (None, "second")], seconds=20)


async def test_the_late_answer_to_a_write_does_not_bring_back_a_deleted_object(operator, watched):
    watch, seen = watched
    answer = await operator.kube.merge(await operator.get("Agent", "first"), {"spec": {"description": "New."}})
    await operator.kube.delete(answer)
    await until(lambda: ("first", None) in seen)
    watch.written(answer)
    assert watch.get(operator.namespace, "first") is None
