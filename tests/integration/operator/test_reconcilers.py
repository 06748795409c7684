"""The operator's reconcilers, against a bare API server and a real gateway. tests/e2e covers what needs pods."""

import asyncio
import ssl
import threading
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import kopf
from aiohttp import web

from hivelet.gateway.core.records.tasks import TaskState
from hivelet_operator.cluster import watches
from hivelet_operator.cluster.run_metadata import CALLER, PARENT
from hivelet_operator.cluster.status import format_time
from tests.support.local_mode import TESTER
from tests.support.manifests import ECHO, agent, native, policy, profile, resource, swarm
from tests.support.waiting import until

CHILDREN = ("Deployment", "ServiceAccount", "Role", "RoleBinding", "NetworkPolicy")
WORKER = "hivelet-agent-a"


def run(name, **spec):
    """Returns a Run as the admission webhook leaves it."""
    document = resource("Run", name, agent="a", goal="Hi", **spec)
    document["metadata"]["annotations"] = {CALLER: TESTER.model_dump_json()}
    return document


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
        await operator.schedules.reconcile(key)
    started = await operator.kube.find("Run", operator.namespace, PARENT)
    assert [each["metadata"]["name"] for each in started] == [f"rare-{due:%Y%m%d-%H%M}"]


@asynccontextmanager
async def flaky_proxy(api, faults):
    """Passes every request on to the API server, except one watch of Agents for each of `faults`."""
    trust = ssl.create_default_context(cafile=api.authority)
    async with aiohttp.ClientSession(api.url, headers={"Authorization": f"Bearer {api.token}"}) as session:

        async def handle(request):
            fault = faults.pop(0) if faults and request.path.endswith("/agents") and "watch" in request.query else None
            if isinstance(fault, int):
                return web.json_response({"kind": "Status", "code": fault}, status=fault, headers={"Retry-After": "1"})
            async with session.get(request.path_qs, ssl=trust) as upstream:
                reply = web.StreamResponse(status=upstream.status, headers={"Content-Type": upstream.content_type})
                await reply.prepare(request)
                if fault:
                    await asyncio.Future()
                async for chunk in upstream.content.iter_any():
                    await reply.write(chunk)
            return reply

        runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        await runner.cleanup()


async def test_a_watch_that_is_refused_or_goes_silent_is_opened_again(api, operator):
    seen, faults = [], [429, 429, 503, "silence"]
    async with flaky_proxy(api, faults) as url:
        registry = watches.registry(
            lambda kind, type, found: seen.append(kind), lambda **_: kopf.ConnectionInfo(server=url)
        )
        stop = threading.Event()
        # In a thread, where kopf takes neither this loop's signals nor its tasks for its own.
        watching = asyncio.create_task(
            asyncio.to_thread(
                kopf.run,
                registry=registry,
                settings=watches.settings(3),
                standalone=True,
                namespaces=[operator.namespace],
                stop_flag=stop,
            )
        )
        try:
            await until(lambda: not faults)
            await operator.create(agent("a", suspend=True))
            await until(lambda: "Agent" in seen, seconds=20)
        finally:
            stop.set()
            await watching
