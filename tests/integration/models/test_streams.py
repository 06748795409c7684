"""A model's tokens reach their followers, on any gateway, without being stored."""

import asyncio

import pytest
from redis.exceptions import ConnectionError as RedisDown

from hivelet import limits
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.stores.drafts import DraftChannels
from tests.support.console_api import Api
from tests.support.engine import another_engine, count_scripts, for_tasks
from tests.support.manifests import agent, profile
from tests.support.servers.model import streaming
from tests.support.waiting import until

WORDS = [f"w{number}," for number in range(12)]
TEXT = "".join(WORDS)
TALKS = """
@agent.task
async def main(ctx):
    return await ctx.invoke("Talk.", stream=True)
"""


def in_step(model, heard, unheard=()):
    """The model writes each word only once the last one has been heard."""

    def between(number):
        return until(lambda: number in unheard or heard().startswith("".join(WORDS[: number + 1])))

    model.script = lambda request: streaming(model, *WORDS, between=between)()


async def listen(runs, id, pieces):
    async for updates, _ in runs.follow(id, drafts=DraftReader(id)):
        pieces += [each.text for each in updates if each.kind in ("draft", "token")]


async def test_a_streamed_call_writes_twice_however_many_tokens_it_has(start, model, monkeypatch):
    in_step(model, lambda: "".join(pieces))
    async with start(agent("a", TALKS), profile(model.url)) as hive:
        ran = count_scripts(hive.started.gateway.engine, monkeypatch)
        await listen(hive.runs, id := await hive.submit("a", stream=True), pieces := [])
        reads = {"view", "claim", "snapshot", "read_stats", "read_cooldowns"}
        writes = {name: count for name, count in for_tasks(ran).items() if name not in reads}
        assert (pieces, writes) == (WORDS, {"submit": 1, "reserve": 1, "record_reply": 1, "finish": 1})
        assert await hive.journal(id) == ["choose", "complete"]
        await listen(hive.runs, id, later := [])
        assert later == [TEXT]


@pytest.mark.parametrize("fault", [None, "refused", "lost", "twice"])
async def test_a_follower_on_another_gateway_gets_each_token_once(start, model, monkeypatch, fault):
    publish, failed = DraftChannels.publish, []

    async def unreliably(*args):
        if fault and args[-1].endswith('"w5,"]') and not failed:
            failed.append(True)
            if fault == "refused":
                raise RedisDown
            if fault == "lost":
                return
            await publish(*args)
        await publish(*args)

    def heard():
        return "".join([*pieces, *(["w5,"] if failed and "w5," not in "".join(pieces) else [])])

    monkeypatch.setattr(DraftChannels, "publish", unreliably)
    in_step(model, heard)
    async with (
        start(agent("a", TALKS), profile(model.url)) as hive,
        another_engine(hive.started.gateway.engine) as other,
    ):
        runs = Runs(other, await other.catalogs.get("default"))
        await listen(runs, await hive.submit("a", stream=True), pieces := [])
    assert ("".join(pieces), bool(failed)) == (TEXT, bool(fault))


async def test_a_late_follower_gets_the_text_so_far_while_the_model_is_silent(start, model):
    in_step(model, lambda: "".join(late), unheard=range(5))
    late, early = [], []
    async with (
        start(agent("a", TALKS), profile(model.url)) as hive,
        another_engine(hive.started.gateway.engine) as other,
    ):
        listening = asyncio.create_task(listen(hive.runs, id := await hive.submit("a", stream=True), early))
        await until(lambda: "".join(early) == "".join(WORDS[:6]))
        await listen(Runs(other, await other.catalogs.get("default")), id, late)
        await listening
    assert (late, "".join(early)) == (["".join(WORDS[:6]), *WORDS[6:]], TEXT)


async def test_a_poll_gets_only_the_new_text_while_nothing_else_changes(start, model):
    in_step(model, lambda: text)
    async with start(agent("a", TALKS), profile(model.url)) as hive:
        id, text, short, run = await hive.submit("a", stream=True), "", 0, {"open": True, "logged": 0, "draft": [0, 0]}
        while run["open"]:
            (draft, length), after = run["draft"], run["logged"]
            run |= (reply := await Api(hive).get(f"/runs/{id}", after=after, draft=draft, draft_length=length))
            text += "".join(each["text"] for each in reply["news"] if each["kind"] in ("draft", "token"))
            short += reply.keys() == {"news", "draft"}
    assert (text, run["result"], short >= len(WORDS) - 2) == (TEXT, TEXT, True)


PARENT = """
async def keep(pieces):
    note("step")
    return len(pieces)

@agent.task
async def main(ctx, relays: bool = False, asks: bool = False):
    pieces = []
    async for update in ctx.stream("child"):
        if update.kind == "token":
            pieces.append(update.text)
            note(update.text)
            if relays:
                await ctx.progress(update.text)
    if asks:
        await ctx.step(keep, pieces)
        await ctx.ask("Go on?")
    return pieces
"""


@pytest.mark.parametrize("relays", [False, True])
@pytest.mark.parametrize("asks", [False, True])
async def test_a_parent_journals_its_childs_tokens_only_if_a_replay_needs_them(start, model, relays, asks):
    in_step(model, lambda: "".join(hive.notes()))
    async with start(agent("a", PARENT, agents=["child"]), agent("child", TALKS), profile(model.url)) as hive:
        # Otherwise the parent could be parked while the gateway loads its library of models.
        in_step(model, lambda: TEXT)
        await hive.run("child")
        in_step(model, lambda: "".join(hive.notes()))
        id = await hive.submit("a", {"relays": relays, "asks": asks})
        if asks:
            await hive.question(id)
            await hive.reaches(id, "a", "parked")
        run = await (hive.reply(id, "Yes") if asks else hive.result(id))
        assert (run.result, hive.notes().count("step")) == (WORDS, asks)
        assert await hive.journal(id) == [*(["follow", "step", "ask"] if asks else []), "call"]
        log = await hive.runs.log(await hive.view(id), 0)
        assert [each.text for each in log if each.kind == "progress"] == (WORDS if relays else [])


async def test_a_parent_that_is_parked_between_two_replies_relays_each_token_once(start, model):
    child = """
    @agent.task
    async def main(ctx):
        await ctx.invoke("Talk.", stream=True)
        await ctx.ask("More?")
        await ctx.invoke("Talk.", stream=True)
    """
    model.script = lambda request: streaming(model, *WORDS)()
    async with start(agent("a", PARENT, agents=["child"]), agent("child", child), profile(model.url)) as hive:
        await hive.question(id := await hive.submit("a", {"relays": True}))
        await hive.reaches(id, "a", "parked")
        run = await hive.reply(id, "Yes")
        log = await hive.runs.log(await hive.view(id), 0)
        assert "".join(run.result) == "".join(each.text for each in log if each.kind == "progress") == 2 * TEXT


async def test_tasks_that_wait_for_a_model_leave_room_for_more(start, model):
    chats = 3 * limits.WORKER_SLOTS
    model.script = lambda request: until(lambda: len(model.requests) == chats and "Here.")
    async with start(agent("a", TALKS), profile(model.url)) as hive:
        runs = await asyncio.gather(*(hive.run("a") for _ in range(chats)))
    assert [run.result for run in runs] == ["Here."] * chats


async def test_a_model_gets_no_more_calls_at_a_time_than_its_profile_allows(start, model):
    at_once, most = set(), 0

    async def reply(request):
        nonlocal most
        at_once.add(id(request))
        await until(lambda: len(model.requests) >= 3)
        await asyncio.sleep(0.1)
        most = max(most, len(at_once))
        at_once.remove(id(request))
        return "Here."

    model.script = reply
    async with start(agent("a", TALKS), profile(model.url, maxCalls=3)) as hive:
        runs = await asyncio.gather(*(hive.run("a") for _ in range(12)))
    assert ([run.result for run in runs], most) == (["Here."] * 12, 3)


async def test_a_parent_relays_all_of_a_fast_models_text(start, model):
    model.script = [text := "".join(WORDS * 200)]
    async with start(agent("a", PARENT, agents=["child"]), agent("child", TALKS), profile(model.url)) as hive:
        run = await hive.run("a", {"relays": True, "asks": False})
        log = await hive.runs.log(await hive.view(run.id), 0)
        assert "".join(each.text for each in log if each.kind == "progress") == text
