"""A request that comes again, and a stream that begins again, repeat no effect and no text."""

import asyncio
import json

import httpx2
import openai
import pytest
from filelock import FileLock

from hivelet import Client, HiveletError
from hivelet.gateway.features.history.retries import UnconfirmedRisks
from hivelet.gateway.features.models import fallback
from hivelet.protocol.api import DEV_FILE, DevServer
from hivelet.testing.model import AssistantMessage, tool_call
from tests.support.cli import hivelet
from tests.support.console_api import Api
from tests.support.local_mode import BOSS, retried
from tests.support.manifests import agent, policy, profile, rule
from tests.support.servers.external_agent import external_agent
from tests.support.servers.model import streaming
from tests.support.servers.relay import relaying
from tests.support.waiting import until

SHOP = """
def fixed():
    return Path(os.environ["MARKS"], "fixed").exists()

def ship():
    assert fixed(), "No van."

@agent.tool()
async def pay(slowly: bool = False):
    note("paid")
    await (gate("fixed") if slowly else asyncio.sleep(0))

@agent.tool(idempotent=True, untrusted=True)
async def look():
    note("looked")
    await gate("fixed")

@agent.task(name="own")
async def own(ctx):
    await ctx.tool(pay, slowly=True)

@agent.task(name="harmless")
async def harmless(ctx):
    await ctx.tool(look)

@agent.task(name="remote")
async def remote(ctx):
    return await ctx.tool("crm/slow")

@agent.task(name="undoes")
async def undoes(ctx):
    await ctx.step(note, "charged")
    try:
        await ctx.step(ship)
    except AssertionError:
        await ctx.step(note, "refunded")
        raise

@agent.task(name="refund")
async def refund(ctx):
    await ctx.step(ship)
    await ctx.tool(pay)

@agent.task
async def main(ctx):
    await ctx.tool(pay)
    return "Paid."
"""
PRIVATE = """
@agent.task(name="recalls")
async def recalls(ctx):
    return await ctx.memory.recent()

@agent.task(name="keeps")
async def keeps(ctx):
    await ctx.session.set("pin", 1234)

@agent.task(name="reads")
async def reads(ctx):
    return await ctx.session.get(ctx.input["text"])

@agent.task(name="asks")
async def asks(ctx):
    return await ctx.ask("Your salary?")

@agent.task
async def main(ctx):
    if ctx.input.get("child"):
        await ctx.call("a", ctx.input.get("text", ""), task=ctx.input["child"])
    assert ctx.input.get("child") == "keeps"
"""


async def command(hive, *args, url=None):
    """It finds this gateway as it would find a `hivelet dev`."""
    (state := hive.folder / ".hivelet").mkdir(exist_ok=True)
    dev = DevServer(
        url=url or hive.started.url,
        token=hive.started.tokens.owner_token,
        user_token=None,
        served={"default": ["a"]},
        pid=0,
    )
    (state / "prefix").touch()
    (state / DEV_FILE).write_text(dev.model_dump_json())
    with FileLock(state / "lock"):
        return await hivelet(*args, cwd=hive.folder)


async def risks(hive, run):
    with pytest.raises(UnconfirmedRisks) as refused:
        await retried(hive, run)
    return refused.value.risks


async def test_a_run_has_one_retry_however_often_that_is_asked_for(start):
    async with start(agent("a", SHOP)) as hive, relaying(hive.started.url) as relay:
        first = await hive.run("a", entry="refund")
        hive.open("fixed")
        relay.lose = [b"/retry"]
        again = (await command(hive, "runs", "retry", first.id, "--json", url=relay.url)).run
        twice = await command(hive, "runs", "retry", first.id, "--json")
        assert (relay.lost, again["retry_of"], twice.run["id"]) == (1, first.id, again["id"])
        assert "was already retried" in twice.err
        assert f"retried as {again['id'][:12]}" in (await command(hive, "runs", "show", first.id)).out
        listed = map(json.loads, (await command(hive, "runs", "list", "--json")).out.splitlines())
        assert [(run["retry_of"], run["retried_as"]) for run in listed] == [(first.id, None), (None, again["id"])]
        assert hive.notes() == ["paid"]


async def test_retries_that_race_are_one_and_a_denied_one_does_not_count(start):
    async with start(shop := agent("a", SHOP)) as hive, httpx2.AsyncClient() as http:
        run = await hive.run("a", entry="refund")
        hive.open("fixed")

        async def retry():
            headers = {"Hivelet-Token": hive.started.tokens.owner_token}
            return (await http.post(f"{hive.started.url}/api/default/runs/{run.id}/retry", headers=headers)).json()

        await hive.publish(shop, policy(rule("closed", "run")))
        assert (await hive.result((await retry())["id"])).state == "rejected"
        await hive.publish(shop)
        replies = await asyncio.gather(*(retry() for _ in range(5)))
        assert (len({each["id"] for each in replies}), sum(each["is_new"] for each in replies)) == (1, 1)
        assert ((await hive.result(replies[0]["id"])).state, hive.notes()) == ("completed", ["paid"])


async def test_a_call_with_an_unknown_outcome_is_made_again_only_once_it_is_confirmed(start, crm):
    async with start(agent("a", SHOP, tools=["crm/*"], mcpServers=[crm.spec(timeoutSeconds=1)])) as hive:
        run = await hive.run("a", entry="remote")
        crm.gate.set()
        asked = await command(hive, "runs", "retry", run.id, "--confirm", "another", "--json")
        (risk,) = asked.run["unconfirmed"]
        assert (run.error.reason, asked.status, crm.names()) == ("OutcomeUnknown", 3, ["slow"])
        assert "`crm/slow`" in risk["text"]
        assert f"--confirm {risk['id']}" in (await command(hive, "runs", "retry", run.id)).err
        assert (await command(hive, "runs", "retry", run.id, "--confirm", risk["id"])).out == "At last.\n"
        assert crm.names() == ["slow", "slow"]


@pytest.mark.parametrize("ending", ["Canceled", "DeadlineExceeded"])
async def test_a_call_that_was_cut_off_needs_confirming_unless_it_is_idempotent(start, crm, ending):
    budget = {"seconds": 2} if ending == "DeadlineExceeded" else {}
    async with start(agent("a", SHOP, tools=["crm/*"], mcpServers=[crm.spec()], budget=budget)) as hive:
        await hive.run("a")
        ids = [await hive.submit("a", entry=entry) for entry in ("own", "remote", "harmless")]
        await until(lambda: crm.calls and len(hive.notes()) == 3)
        for id in ids if ending == "Canceled" else ():
            await hive.runs.cancel(id, "tester")
        own, remote, harmless = [await hive.settled(id) for id in ids]
        hive.open("fixed")
        crm.gate.set()
        assert (own.error.reason, (await retried(hive, harmless)).state) == (ending, "completed")
        assert ["`crm/slow`" in each.text for each in await risks(hive, remote)] == [True]
        (risk,) = await risks(hive, own)
        assert ("`pay`" in risk.text, hive.notes().count("paid")) == (True, 2)
        assert ((await retried(hive, own, confirmed=[risk.id])).state, hive.notes().count("paid")) == ("completed", 3)


async def test_a_message_that_an_external_agent_may_have_acted_on_needs_confirming(start):
    async with external_agent() as plain, start(agent("a", image="any", a2a={"port": plain.port})) as hive:
        id = await hive.submit("a", {"text": "slow"})
        await until(lambda: plain.heard)
        await hive.runs.cancel(id, "tester")
        assert "may have acted" in (await risks(hive, await hive.settled(id)))[0].text


async def test_a_retry_asks_before_it_keeps_a_step_that_the_code_may_have_undone(start):
    async with start(agent("a", SHOP)) as hive:
        (risk,) = await risks(hive, await hive.run("a", entry="undoes"))
        assert "`note` ran after `ship` had failed" in risk.text


async def test_nobody_else_retries_a_run_in_which_any_task_had_its_callers_own_data(start):
    async with start(agent("a", PRIVATE, agents=["a"])) as hive:

        def turn(child, text=""):
            return hive.run("a", {"child": child, "text": text}, chat=True, context="ours")

        await turn("keeps")
        recalled, asking = await hive.run("a", {"child": "recalls"}), await hive.submit("a", {"child": "asks"})
        brought = {"history": [{"role": "user", "content": "My salary is 91,000."}]}
        personal = [
            recalled,
            # The child does not run again, and its result is in this run too.
            await retried(hive, recalled),
            await turn("reads", "pin"),
            await hive.reply(asking, "91,000"),
            await hive.run("a", brought, chat=True, brings_history=True),
        ]
        for run in personal:
            with pytest.raises(HiveletError, match="who alone may retry"):
                await retried(hive, run, BOSS)
        for run in (await turn("reads", "nothing"), await retried(hive, await hive.run("a"))):
            assert (await retried(hive, run, BOSS)).error.reason == "AgentError"


async def test_a_request_whose_reply_is_lost_starts_one_run_from_each_client(start):
    async with start(agent("a", SHOP)) as hive, relaying(hive.started.url) as relay:
        token, asked = hive.started.tokens.user_token, {"model": "a", "messages": [{"role": "user", "content": "Pay."}]}
        relay.lose = [b"POST /api/default/runs", b"POST /a2a/", b"POST /v1/"]
        assert (await command(hive, "send", "a", "Pay.", url=relay.url)).out == "Paid.\n"
        async with (
            Client(relay.url, token) as client,
            openai.AsyncOpenAI(base_url=f"{relay.url}/v1", api_key=token) as chat,
        ):
            assert await client.call("a") == "Paid."
            answered = await chat.chat.completions.create(**asked)
            assert (relay.lost, len(hive.notes())) == (3, 3)
            assert (await client.send("a", id="mine")).id == (await client.send("a", id="mine")).id
            keyed = [await chat.chat.completions.create(**asked, extra_headers={"Idempotency-Key": "k"}) for _ in "12"]
            anew = await chat.chat.completions.create(**asked)
            assert (keyed[0].id, anew.id != answered.id, len(hive.notes())) == (keyed[1].id, True, 6)


async def read_stream(hive):
    """Its text, and how it ended."""
    text, ending = "", None
    async with openai.AsyncOpenAI(base_url=f"{hive.started.url}/v1", api_key=hive.started.tokens.user_token) as chat:
        try:
            messages = [{"role": "user", "content": "Pay Bob."}]
            async for part in await chat.chat.completions.create(model="a", messages=messages, stream=True):
                text, ending = text + (part.choices[0].delta.content or ""), part.choices[0].finish_reason
        except openai.APIError as error:
            ending = error.code
    return text, ending


async def test_a_stream_that_breaks_off_gives_the_answer_once_or_an_error(start, model, monkeypatch):
    monkeypatch.setattr(fallback, "_PAUSES", (0, 0))
    replies = []
    model.script = lambda request: replies.pop(0)()
    async with start(agent("a", tools=["list_files"]), profile(model.url)) as hive:
        for first, expected in (("Pay 10 t", ("Pay 10 to Bob", "stop")), ("Pay 100 to", ("Pay 100 to", "ModelError"))):
            replies.extend([streaming(model, first, whole=False), streaming(model, "Pay 10", " to Bob")])
            assert await read_stream(hive) == expected
            await until(lambda: not replies)
        replies.extend(
            [lambda: AssistantMessage(tool_call("list_files"), content="Let me look."), streaming(model, "Paid.")]
        )
        assert await read_stream(hive) == ("Let me look.\n\nPaid.", "stop")


async def test_a_retry_keeps_large_values_whole_and_the_history_shows_their_start(start):
    code = """
    def load(kind):
        note(kind)
        return "é😀\\n" * 9_000 if kind == "text" else [{"id": 2**60 + row} for row in range(9_000)]

    @agent.task
    async def main(ctx):
        text, rows = await ctx.step(load, "text"), await ctx.step(load, "rows")
        assert Path(os.environ["MARKS"], "fixed").exists()
        return [len(text), rows[-1]["id"] - 2**60]
    """
    async with start(agent("a", code)) as hive:
        run = await hive.run("a")
        text, rows = [step["text"] for step in (await Api(hive).get(f"/runs/{run.id}/tasks/{run.id}"))["steps"]]
        assert (text, rows[:28], len(rows)) == (("é😀\n" * 200)[:500] + "...", '[{"id": 1152921504606846976}', 503)
        run = await retried(hive, run)
        hive.open("fixed")
        assert ((await retried(hive, run)).result, hive.notes()) == ([27_000, 8_999], ["text", "rows"])
