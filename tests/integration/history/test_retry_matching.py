"""A retry finds the finished calls wherever a fix has moved them, or asks before it repeats one."""

import json

import pytest

from hivelet.gateway.features.history.retries import UnconfirmedRisks
from tests.support.local_mode import TESTER, retried
from tests.support.manifests import agent
from tests.support.stored import STORED, opened, unpacked
from tests.support.waiting import until

CODE = """
import uuid

def fixed(name="fixed"):
    return Path(os.environ["MARKS"], name).exists()

def first_time(name):
    path = Path(os.environ["MARKS"], name)
    return not path.exists() and not path.touch()

@agent.tool
def pay(who: str = "") -> str:
    note(f"paid {who}".strip())
    return uuid.uuid4().hex

@agent.tool(idempotent=True)
def look() -> None:
    note("looked")

async def add(ctx, mark="fixed"):
    if fixed(mark):
        await ctx.step(note, f"added {mark}")

async def work(ctx, version=1):
    await ctx.tool(pay)
    assert fixed()

async def renamed(ctx):
    await work(ctx)

@agent.task
async def added(ctx):
    await add(ctx)
    await ctx.step(work, ctx)

@agent.task
async def removed(ctx):
    if not fixed():
        await ctx.sleep(0)
    await ctx.step(work, ctx)

@agent.task
async def nested(ctx):
    await add(ctx)
    await ctx.step(removed, ctx)

@step(retries=1, backoff=0)
async def tried(ctx):
    assert not first_time("tried")
    await work(ctx)

@agent.task
async def tries(ctx):
    await add(ctx)
    await ctx.step(tried, ctx)

@agent.task
async def gains_tries(ctx):
    @step(retries=int(fixed()))
    async def gains():
        await work(ctx)
    await ctx.step(gains)

@agent.task
async def loses_tries(ctx):
    @step(retries=int(not fixed()), backoff=0)
    async def loses():
        await tried(ctx)
    await ctx.step(loses)

@agent.task
async def child(ctx):
    await add(ctx)
    await ctx.call("b", task="removed")

@agent.task
async def streamed(ctx):
    await add(ctx)
    async for _ in ctx.stream("b", task="removed"):
        pass

@agent.task
async def forked(ctx):
    await asyncio.gather(*([add(ctx)] if fixed() else []), work(ctx))

@agent.task
async def forked_after_an_idle_task(ctx):
    await asyncio.gather(*([asyncio.sleep(0)] if fixed() else []), ctx.step(work, ctx))

async def hangs(ctx):
    await ctx.tool(pay)
    Path(os.environ["MARKS"], "has paid").touch()
    await gate("fixed")

async def fails():
    await gate("has paid")
    assert fixed()

@agent.task
async def interrupted(ctx):
    async def inner():
        await add(ctx)
        await ctx.step(hangs, ctx)
    await asyncio.gather(inner(), fails())

async def dies(ctx):
    await ctx.tool(pay)
    if not fixed():
        os._exit(1)

@agent.task
async def killed(ctx):
    await add(ctx, "moved")
    await ctx.step(dies, ctx)

async def serve(ctx, who):
    receipt = await ctx.tool(pay)
    await ctx.step(note, f"{who} has {receipt}")

async def serve_and_fail(ctx, who):
    await serve(ctx, who)
    assert fixed()

@agent.task
async def lookalike_steps(ctx):
    for who in ["bob", "ada"] if fixed() else ["ada", "bob"]:
        try:
            await ctx.step(serve_and_fail, ctx, who)
        except AssertionError:
            pass
    assert fixed()

@agent.task
async def lookalike_forks(ctx):
    await asyncio.gather(*([add(ctx)] if fixed() else []), serve(ctx, "ada"), serve(ctx, "bob"))
    assert fixed()

async def stages(ctx):
    await add(ctx, "two")
    await ctx.tool(pay, who="ada")
    assert fixed("one")
    await ctx.tool(pay, who="bob")
    assert fixed("three")

@agent.task
async def staged(ctx):
    await add(ctx, "one")
    assert fixed("two") == fixed("passes")
    await add(ctx, "three")
    await ctx.step(stages, ctx)

@agent.task
async def staged_child(ctx):
    await add(ctx, "passes")
    await ctx.call("b", task="staged")

@agent.task
async def pays_again(ctx):
    await added(ctx)
    await ctx.ask("Again?")
    await ctx.tool(pay)

@agent.task
async def takes_turns(ctx):
    turn = asyncio.Lock()
    async def one(first):
        async with turn:
            await ctx.step(note, f"began {first}")
            assert fixed() or not first
            await ctx.tool(pay)
    assert not any(await asyncio.gather(one(True), one(False), return_exceptions=True))

@agent.task
async def other_name(ctx):
    await ctx.step(renamed if fixed() and not fixed("undone") else work, ctx)

@agent.task
async def other_arguments(ctx):
    await ctx.step(work, ctx, int(fixed()))

@agent.task
async def other_input(ctx):
    await ctx.call("b", {"version": int(fixed())}, task="removed")

@agent.task
async def pays(ctx):
    await ctx.tool(pay)

@agent.task
async def completed_child(ctx):
    await ctx.call("b", {"version": int(fixed())}, task="pays")
    assert fixed()

@agent.task
async def into_a_child(ctx):
    await (ctx.call("b", task="pays") if fixed() else work(ctx))

async def pays_until_fixed(ctx):
    if not fixed():
        await work(ctx)

@agent.task
async def out_of_a_step(ctx):
    await ctx.step(pays_until_fixed, ctx)
    assert fixed("later")
    await ctx.tool(pay)

@agent.task
async def first(ctx, pays_anyway: bool = False):
    if pays_anyway or not fixed():
        await ctx.tool(pay)
    Path(os.environ["MARKS"], "has paid").touch()
    assert fixed()

@agent.task
async def second(ctx):
    await gate("fixed")
    await ctx.tool(pay)

@agent.task
async def to_a_sibling(ctx):
    await ctx.call("b", task="first")
    await ctx.call("b", task="second")

@agent.task
async def to_a_concurrent_sibling(ctx):
    await asyncio.gather(ctx.call("b", task="second"), ctx.call("b", task="first"))

@agent.task
async def wraps(ctx, name: str):
    await ctx.call("c", task=name)

@agent.task
async def to_a_cousin(ctx):
    await asyncio.gather(*(ctx.call("b", {"name": name}, task="wraps") for name in ("second", "first")))

@agent.task
async def to_a_later_sibling(ctx):
    await ctx.call("b", task="first")
    assert fixed("later")
    await ctx.call("b", task="second")

@agent.task
async def slow_first(ctx):
    if fixed():
        await asyncio.sleep(1)
    await first(ctx, pays_anyway=True)

@agent.task
async def siblings_both_pay(ctx):
    await asyncio.gather(ctx.call("b", task="second"), ctx.call("b", task="slow_first"))

@agent.task
async def siblings_pay_in_turn(ctx):
    await ctx.call("b", {"pays_anyway": True}, task="first")
    await ctx.call("b", task="second")

@agent.task
async def item(ctx, number: int):
    assert fixed() or number % 3
    await ctx.tool(pay)
    assert fixed() or number % 3 == 2

@agent.task
async def fans_out(ctx, count: int, limit: int):
    slots = asyncio.Semaphore(limit)
    async def one(number):
        async with slots:
            await ctx.call("b", {"number": number}, task="item")
    assert not any(await asyncio.gather(*map(one, range(count)), return_exceptions=True))

@agent.task
async def loops(ctx, count: int):
    for number in range(count):
        try:
            await ctx.call("b", {"number": number}, task="item")
        except Exception:
            assert not fixed()
    if not fixed():
        raise ValueError("Some items failed.")

@agent.on("order.placed")
async def placed(ctx, late: bool):
    await ctx.tool(pay)
    if late and not fixed():
        await gate("timed out")
    assert late or fixed()

@agent.task
async def requests(ctx):
    await add(ctx)
    await ctx.request("order.placed", {"late": False})

@agent.task
async def times_out(ctx):
    try:
        await ctx.request("order.placed", {"late": True}, timeout=None if fixed() else 1)
    except TimeoutError:
        Path(os.environ["MARKS"], "timed out").touch()
        raise

async def looks(ctx, version):
    await ctx.tool(look)
    assert fixed()

@agent.task
async def idempotent(ctx):
    await ctx.step(looks, ctx, int(fixed()))
"""
AGENTS = (
    agent("a", CODE, agents=["b", "c"], events={"publish": ["order.placed"]}),
    agent("b", CODE, agents=["c"], events={"subscribe": ["order.placed"]}),
    agent("c", CODE, events={"subscribe": ["order.placed"]}),
)


def reset(hive):
    for name in ("notes", "fixed", "tried"):
        (hive.folder / name).unlink(missing_ok=True)


async def is_over(hive, run):
    return not (await hive.view(run.id)).open


async def fixed_and_retried(hive, entry, **input):
    reset(hive)
    run = await hive.run("a", input, entry=entry)
    assert run.state == "failed", entry
    await until(lambda: is_over(hive, run))
    hive.open("fixed")
    return await retried(hive, run)


async def confirmed(hive, run):
    with pytest.raises(UnconfirmedRisks, match="stopped before `pay`") as refusal:
        await retried(hive, run)
    return await retried(hive, run, TESTER, [risk.id for risk in refusal.value.risks])


async def test_a_call_is_reused_though_the_fix_moved_what_it_is_inside_of(start):
    steps = ("added", "removed", "nested", "tries", "gains_tries", "loses_tries", "interrupted")
    async with start(*AGENTS) as hive:
        for entry in (*steps, "child", "streamed", "forked", "forked_after_an_idle_task"):
            run = await fixed_and_retried(hive, entry)
            assert (entry, run.error, hive.notes().count("paid")) == (entry, None, 1)


async def test_identical_calls_in_different_places_keep_their_own_results(start):
    async with start(*AGENTS) as hive:
        for entry in ("lookalike_steps", "lookalike_forks"):
            run = await fixed_and_retried(hive, entry)
            said = sorted(note.split()[0] for note in hive.notes() if note != "added fixed")
            assert (entry, run.error, said) == (entry, None, ["ada", "bob", "paid", "paid"])


@pytest.mark.parametrize("entry", ["staged", "staged_child"])
async def test_each_retry_of_a_retry_may_move_the_calls_again(start, entry):
    async with start(*AGENTS) as hive:
        run = await hive.run("a", entry=entry)
        for mark in ("one", "two", "passes", "three"):
            hive.open(mark)
            run = await retried(hive, run)
        assert (run.error, [note for note in hive.notes() if "paid" in note]) == (None, ["paid ada", "paid bob"])
        assert len(hive.notes()) == len(set(hive.notes()))


async def test_a_call_that_is_new_or_idempotent_runs_without_a_question(start):
    async with start(*AGENTS) as hive:
        run = await fixed_and_retried(hive, "takes_turns")
        assert (run.error, hive.notes().count("paid")) == (None, 2)
        run = await fixed_and_retried(hive, "idempotent")
        assert (run.error, hive.notes()) == (None, ["looked", "looked"])
        run = await fixed_and_retried(hive, "pays_again")
        await hive.reaches(run.id, "a", "parked")
        assert ((await hive.reply(run.id, "Yes")).error, hive.notes().count("paid")) == (None, 2)


async def test_a_call_that_cannot_be_matched_is_repeated_only_once_that_is_confirmed(start):
    async with start(*AGENTS) as hive:
        for entry in ("other_name", "other_arguments", "other_input", "completed_child", "into_a_child"):
            run = await fixed_and_retried(hive, entry)
            assert (entry, run.error.reason, hive.notes()) == (entry, "OutcomeUnknown", ["paid"])
            assert (entry, (await confirmed(hive, run)).error, hive.notes()) == (entry, None, ["paid", "paid"])


async def test_a_call_that_moved_between_child_tasks_is_repeated_only_once_that_is_confirmed(start):
    async with start(*AGENTS) as hive:
        for entry in ("to_a_sibling", "to_a_concurrent_sibling", "to_a_cousin"):
            run = await fixed_and_retried(hive, entry)
            assert (entry, "stopped before tool `pay`" in run.error.message, hive.notes()) == (entry, True, ["paid"])
            await until(lambda run=run: is_over(hive, run))
            assert (entry, (await confirmed(hive, run)).error, hive.notes()) == (entry, None, ["paid", "paid"])


async def test_a_call_that_left_a_child_task_is_remembered_after_that_task_has_completed(start):
    async with start(*AGENTS) as hive:
        run = await retried(hive, await fixed_and_retried(hive, "to_a_later_sibling"))
        hive.open("later")
        run = await retried(hive, run)
        assert ("stopped before tool `pay`" in run.error.message, hive.notes()) == (True, ["paid"])


async def test_a_child_task_makes_the_same_call_as_its_sibling_once_the_sibling_has_reused_its_own(start):
    async with start(*AGENTS) as hive:
        for entry in ("siblings_both_pay", "siblings_pay_in_turn"):
            run = await fixed_and_retried(hive, entry)
            assert (entry, run.error, hive.notes()) == (entry, None, ["paid", "paid"])


async def test_children_that_run_the_same_code_each_make_their_own_call_without_a_question(start):
    async with start(*AGENTS) as hive:
        for entry, input in (("fans_out", {"limit": 60}), ("fans_out", {"limit": 2}), ("loops", {})):
            run = await fixed_and_retried(hive, entry, count=45, **input)
            assert (entry, input, run.error, hive.notes().count("paid")) == (entry, input, None, 45)


async def test_each_handler_of_a_request_that_failed_reuses_its_calls(start):
    async with start(*AGENTS) as hive:
        for entry in ("requests", "times_out"):
            run = await fixed_and_retried(hive, entry)
            await until(lambda run=run: is_over(hive, run))
            assert (entry, run.error, hive.notes().count("paid")) == (entry, None, 2)


async def test_a_retry_that_stopped_reuses_the_call_once_the_step_has_its_name_back(start):
    async with start(*AGENTS) as hive:
        stopped = await fixed_and_retried(hive, "other_name")
        hive.open("undone")
        assert ((await confirmed(hive, stopped)).error, hive.notes()) == (None, ["paid"])


async def test_a_call_that_left_a_step_is_remembered_after_the_step_has_finished(start):
    async with start(*AGENTS) as hive:
        run = await fixed_and_retried(hive, "out_of_a_step")
        hive.open("later")
        run = await retried(hive, run)
        assert (run.error.reason, hive.notes()) == ("OutcomeUnknown", ["paid"])


async def test_a_step_whose_signature_died_with_its_worker_is_matched_by_position(start):
    async with start(agent("a", CODE)) as hive:
        run = await hive.run("a", entry="killed")
        hive.open("fixed")
        hive.open("moved")
        stopped = await retried(hive, run)
        assert (run.error.reason, stopped.error.reason) == ("WorkerLost", "OutcomeUnknown")
        (hive.folder / "moved").unlink()
        assert ((await confirmed(hive, stopped)).error, hive.notes()) == (None, ["paid", "added moved"])


async def test_a_retry_that_storage_format_1_carried_into_is_retried_in_turn(start):
    async with start(*AGENTS) as hive:
        database = hive.started.gateway.engine.database
        for entry in ("nested", "child"):
            reset(hive)
            run = await retried(hive, await hive.run("a", entry=entry))
            earlier = database.key("default", f"earlier:{run.id}")
            for path, stored in (await database.redis.hgetall(earlier)).items():
                kept = {name: value for name, value in json.loads(stored).items() if name in ("task", "journal")}
                await database.redis.hset(earlier, path, json.dumps(kept))
            for task in (await hive.view(run.id)).tasks:
                await database.redis.delete(database.key("default", f"matches:{task.id}"))
                await database.redis.hdel(database.key("default", f"task:{task.id}"), "earlier_key")
            hive.open("fixed")
            assert (entry, (await retried(hive, run)).error, hive.notes().count("paid")) == (entry, None, 1)


@pytest.mark.own_redis
@pytest.mark.usefixtures("embedder", "valkey_on_path")
@pytest.mark.parametrize("version", sorted(each.stem for each in STORED.glob("*.json")))
async def test_a_run_that_a_release_stored_is_retried(version, tmp_path, model):
    known = unpacked(STORED, version, tmp_path)
    async with opened(tmp_path, model) as (hive, _):
        failed = await hive.result(known["failed"])
        again = await retried(hive, failed, TESTER.model_copy(update={"name": (await hive.view(failed.id)).caller}))
        assert (again.id != failed.id, "No stock." in again.error.message) == (True, True)
