"""The engine's transitions on a real Redis."""

import asyncio
import random

import pytest

from hivelet import limits
from hivelet.errors import HiveletError
from hivelet.gateway.storage.database import LeaseLost
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Complete, SubmitPlan
from hivelet.protocol.worker.requests import Download, Finish, Park, PodExit, PodReport, Upload
from hivelet.resources.spec.plan import PlanTask
from tests.support.engine import HEADER, call, catalog_of, commit
from tests.support.manifests import agent, python
from tests.support.waiting import until


async def test_a_write_with_an_old_fence_is_refused(bench):
    id = await bench.submit()
    old = await bench.take()
    await bench.expire(old)
    new = await bench.take()
    assert new.fence > old.fence
    for attempt in (bench.perform(commit(old, 1)), bench.perform(call(old))):
        with pytest.raises(LeaseLost):
            await attempt
    with pytest.raises(LeaseLost):
        await bench.work().finish(Finish(lease=old, outcome=Outcome(value="old")))
    await bench.work().finish(Finish(lease=new, outcome=Outcome(value="new")))
    assert (await bench.runs.view(id)).outcome.value == "new"


async def test_another_worker_cannot_use_a_lease(bench):
    await bench.submit()
    lease = await bench.take()
    with pytest.raises(LeaseLost):
        await bench.perform(commit(lease, 1), "b")


async def test_values_come_back_exactly(bench):
    value = {"empty": [], "map": {}, "long": 2**70, "float": 0.1, "text": "é\0/🐝", "none": None}
    await bench.submit(input=value)
    first = await bench.assignment()
    await bench.perform(commit(first.lease, value))
    await bench.expire(first.lease)
    again = await bench.assignment()
    assert again.task_input.input == again.journal["0"].outcome.value == value


async def test_every_request_is_safe_to_repeat(bench):
    assert await bench.submit(id="same") == await bench.submit(id="same")
    lease = await bench.take()
    assert [(await bench.perform(commit(lease, value))).value for value in (1, 2)] == [1, 1]
    for _ in range(2):
        assert await bench.perform(call(lease, key="1")) is None
    assert await bench.states("same") == ["running", "queued"]


async def test_a_task_that_keeps_killing_its_worker_fails(bench):
    id = await bench.submit()
    for _ in range(limits.ATTEMPTS):
        await bench.expire(await bench.take())
    assert (await bench.runs.view(id)).outcome.error.reason == "WorkerLost"


async def test_a_task_that_gets_further_each_time_goes_on(bench):
    id = await bench.submit()
    for key in range(limits.ATTEMPTS * 2):
        lease = await bench.take()
        await bench.perform(commit(lease, key, str(key)))
        await bench.expire(lease)
    assert await bench.states(id) == ["queued"]


async def test_an_answer_brings_a_parked_task_back(bench):
    id = await bench.submit()
    lease = await bench.take()
    await bench.perform(call(lease))
    assert await bench.work().park(Park(lease=lease, waiting=["0"]))
    with pytest.raises(LeaseLost):
        await bench.perform(call(lease, key="1"))
    assert await bench.states(id) == ["parked", "queued"]
    child = await bench.assignment("b")
    await bench.work("b").finish(Finish(lease=child.lease, outcome=Outcome(value=7)))
    assert (await bench.assignment()).journal["0"].outcome.value == 7


async def test_parking_is_refused_once_the_answer_is_there(bench):
    id = await bench.submit()
    lease = await bench.take()
    await bench.perform(call(lease))
    await bench.work("b").finish(Finish(lease=await bench.take("b"), outcome=Outcome()))
    assert not await bench.work().park(Park(lease=lease, waiting=["0"]))
    assert not await bench.work().park(Park(lease=lease, waiting=["9"]))
    assert await bench.states(id) == ["running", "completed"]


async def test_cancel_ends_the_whole_tree(bench):
    id = await bench.submit()
    root = await bench.take()
    await bench.perform(call(root, "a"))
    child = await bench.take()
    await bench.perform(call(child))
    await bench.runs.begin_cancel(id, "tester")
    assert await bench.work().renew([root, child]) == {root: True, child: True}
    await bench.work().release(root)
    assert await bench.states(id) == ["parked", "running", "canceled"]
    await bench.work().release(child)
    assert await bench.states(id) == ["canceled"] * 3
    assert await bench.work().renew([root, child]) == {root: False, child: False}
    assert await bench.claim(bench.worker("b"), 1) == []


async def test_a_childs_own_deadline_fails_it_alone(bench):
    await bench.publish(agent("a", agents=["b"]), agent("b", budget={"seconds": 1}))
    id = await bench.submit()
    lease = await bench.take()
    outcome = await bench.gateway.effects.perform(bench.worker(), call(lease), lambda: asyncio.sleep(0))
    assert outcome.error.reason == "DeadlineExceeded"
    assert await bench.states(id) == ["running", "failed"]


async def test_a_child_gets_no_more_time_than_its_parent_has(bench):
    await bench.publish(agent("a", agents=["b"], budget={"seconds": 1}), agent("b", budget={"seconds": 900}))
    id = await bench.submit()
    await bench.perform(call(await bench.take()))
    assert (await bench.runs.until_halted(id)).outcome.error.reason == "DeadlineExceeded"
    assert await bench.states(id) == ["failed", "canceled"]


async def test_racing_calls_cannot_pass_the_task_budget(bench):
    await bench.publish(agent("a", agents=["b"], budget={"tasks": 3}), agent("b"))
    id = await bench.submit()
    lease = await bench.take()
    outcomes = await asyncio.gather(*(bench.perform(call(lease, key=str(key))) for key in range(20)))
    assert [outcome.error.reason for outcome in outcomes if outcome] == ["BudgetExceeded"] * 17
    assert len(await bench.states(id)) == 4


async def test_an_edit_gives_a_running_task_no_rights(bench):
    await bench.publish(agent("a"), agent("b"))
    await bench.submit()
    await bench.publish(agent("a", agents=["b"]), agent("b"))
    assert (await bench.perform(call(await bench.take()))).error.reason == "Denied"


async def adopted(bench, *tasks):
    plan = [PlanTask.model_validate(task) for task in tasks]
    id = await bench.submit("team", plan=plan)
    lease = await bench.take("team/orchestrator")
    await bench.perform(SubmitPlan(lease=lease, key="9", header=HEADER, plan=plan), "team/orchestrator")
    return id, lease


async def test_a_swarm_starts_nothing_outside_its_plan(bench):
    _, lease = await adopted(bench, python("one", "pass"))
    for effect in (call(lease, "two", planned=True), call(lease, "b", key="1"), call(lease, "team/zombie", key="2")):
        assert (await bench.perform(effect, "team/orchestrator")).error.reason == "Denied"


async def test_a_zombie_gets_one_attempt_for_good(bench):
    _, lease = await adopted(bench, python("one", "pass"), python("two", "pass"))
    for key, target in enumerate(("one", "two")):
        await bench.perform(call(lease, target, str(key), planned=True), "team/orchestrator")
    zombie = bench.work("team/zombie", "pod-1")
    (first,) = await zombie.claim(2)
    assert await zombie.claim() == [first]
    await zombie.finish(Finish(lease=first.lease, outcome=Outcome()))
    with pytest.raises(LeaseLost):
        await zombie.claim()
    demand = await bench.work("team/builder").report_pods(
        PodReport(zombies=["pod-1", "pod-2", "pod-3"], retire=["pod-3"])
    )
    assert (demand.queued, demand.idle, demand.busy) == (1, ["pod-2"], [])
    with pytest.raises(LeaseLost):
        await bench.assignment("team/zombie", "pod-3")


async def test_a_zombie_over_its_memory_is_not_tried_again(bench):
    id, lease = await adopted(bench, python("one", "pass"))
    await bench.perform(call(lease, "one", planned=True), "team/orchestrator")
    await bench.assignment("team/zombie", "pod")
    report = PodReport(zombies=[], dead={"pod": PodExit(reason="OOMKilled", message="Too much.", final=True)})
    with pytest.raises(HiveletError, match="Only a builder"):
        await bench.work("b").report_pods(report)
    await bench.work("team/builder").report_pods(report)
    assert await bench.states(id) == ["running", "failed"]


async def test_removing_an_agent_fails_its_tasks(bench):
    id = await bench.submit("b")
    await bench.publish(agent("a"))
    assert (await bench.runs.view(id)).outcome.error.reason == "AgentRemoved"


async def test_a_new_namespace_with_an_old_name_inherits_nothing(bench):
    id = await bench.submit()
    await bench.publish(agent("a"), tenant="uid-2")
    with pytest.raises(HiveletError, match="no such run"):
        await bench.runs.view(id)
    assert await bench.claim(bench.worker(), 1) == []


async def test_restored_state_waits_for_its_namespace_in_the_new_cluster(bench):
    def publish(cluster, uid, *documents):
        catalog = catalog_of(*documents, tenant=uid)
        return bench.gateway.publisher.publish(catalog.model_copy(update={"cluster": cluster, "uid": uid}))

    await publish("old", "uid-1", agent("a"))
    id = await bench.submit()
    for uid, documents in (("", []), ("uid-2", []), ("uid-2", [agent("a")]), ("uid-2", [agent("a"), agent("b")])):
        await publish("new", uid, *documents)
        assert ((await bench.engine.catalogs.get("default")).tenant, await bench.states(id)) == ("uid-1", ["queued"])
    await publish("new", "uid-3", agent("a"))
    assert (await bench.engine.catalogs.get("default")).tenant == "uid-3"
    assert [each.id for each in await bench.gateway.administration.archive_store.all()] == ["uid-1"]


async def test_a_finished_run_expires_whole(bench):
    before = await bench.keys()
    await bench.submit(files={"data.txt": b"data"})
    lease = await bench.take()
    await bench.perform(commit(lease, 1))
    await bench.perform(call(lease, key="1"))
    await bench.work().upload(Upload(lease=lease, contents=[b"more"]))
    await bench.work().finish(Finish(lease=lease, outcome=Outcome()))
    assert len(await bench.keys()) > len(before)

    async def gone():
        return await bench.keys() == before

    await until(gone)


async def test_a_worker_cannot_have_more_read_than_it_declares(bench):
    id, parts = await bench.submit(), [bytes([number]) * limits.PART_BYTES for number in range(2)]
    await bench.work().upload(Upload(lease=(lease := await bench.take()), contents=parts))
    digests = [File.of(part).digest for part in parts]
    with pytest.raises(ValueError, match="do not make up its size"):
        File(digest="", size=0, parts=digests)
    with pytest.raises(HiveletError, match="larger than their task said"):
        await bench.work().download(Download(lease=lease, digests=digests))
    await bench.work().finish(Finish(lease=lease, outcome=Outcome(files={"a": File(digest=digests[0], size=1)})))
    with pytest.raises(HiveletError, match="`a` is not the size"):
        await bench.runs.files(await bench.runs.view(id))


async def test_a_full_journal_fails_the_task(bench):
    id = await bench.submit()
    lease = await bench.take()
    for key in range(10):
        await bench.perform(commit(lease, "x" * 3 * limits.MIB, str(key)))
    with pytest.raises(LeaseLost):
        await bench.perform(commit(lease, "x" * 3 * limits.MIB, "10"))
    assert (await bench.runs.view(id)).outcome.error.reason == "TooLarge"


async def test_another_stored_format_is_refused(bench):
    await bench.engine.database.redis.set(f"{bench.engine.config.key_prefix}:format", "99")
    with pytest.raises(HiveletError, match="format 99"):
        await bench.engine.database.check_format()


@pytest.mark.parametrize("seed", range(5))
async def test_a_tree_ends_right_in_any_order_of_crashes_and_parking(bench, seed):
    """Each task calls two children down to depth 3, and gives the size of its subtree."""
    await bench.publish(agent("a", agents=["a"], budget={"depth": 3}))
    chance, id, held, crashed = random.Random(seed), await bench.submit(), [], set()
    while not (view := await bench.runs.view(id)).state.ended:
        if (not held or chance.random() < 0.5) and (taken := await bench.claim(bench.worker(), 60)):
            held.append(taken[0].lease)
            continue
        lease = held.pop(chance.randrange(len(held)))
        if chance.random() < 0.3 and lease.task not in crashed:
            crashed.add(lease.task)
            await bench.expire(lease)
            continue
        outcomes = {key: await bench.perform(call(lease, "a", key)) for key in "01"}
        if waiting := [key for key, outcome in outcomes.items() if outcome is None]:
            if chance.random() < 0.5 or not await bench.work().park(Park(lease=lease, waiting=waiting)):
                held.append(lease)
        else:
            size = 1 + sum(outcome.value or 0 for outcome in outcomes.values())
            await bench.work().finish(Finish(lease=lease, outcome=Outcome(value=size)))
    assert view.outcome.value == 15
    assert await bench.states(id) == ["completed"] * 15


async def test_a_cancellation_is_never_lost_in_a_redis_call(bench):
    async def busy():
        while True:
            await bench.engine.catalogs.tenants()

    for turns in range(40):
        task = asyncio.create_task(busy())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await until(task.done, seconds=5, every=0)


def test_a_worker_can_send_a_model_only_text_and_functions():
    effect = {"lease": {"task": "t", "fence": 1}, "key": "0", "header": HEADER}
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1/"}}]}
    for fields in ({"messages": [image]}, {"messages": [], "tools": [{"type": "web_search"}]}):
        with pytest.raises(ValueError, match="validation error"):
            Complete(**effect, **fields)
