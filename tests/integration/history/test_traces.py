"""A run's record shows each prompt, each tool call and what they cost."""

import asyncio
import json

import pytest
from aiohttp import web

from hivelet import limits
from hivelet.base.redaction import redacted_start
from hivelet.testing.model import AssistantMessage, tool_call
from tests.support.console_api import Api
from tests.support.documents import png
from tests.support.manifests import agent, native, policy, profile, python, rated, rule, swarm
from tests.support.servers.model import asked
from tests.support.waiting import until

LOOKS_UP = """
@agent.tool(read_only=True)
def look_up(order: str, size: int = 0) -> str:
    "Finds an order."
    return f"{order} has shipped." + "x" * size + "END" * bool(size)
"""
SECRET = 'sk-d"ummy\\é-0123456789'


def texts(step):
    return [(each["role"], *(part["text"] for part in each["parts"])) for each in step["messages"]]


async def test_a_model_call_is_shown_whole_with_its_tools_reasoning_and_cost(start, model):
    thinking = AssistantMessage(tool_call("look_up", order="A-7", size=100_000), reasoning_content="I should look.")
    model.script = ["Hello.", thinking, "It has shipped."]
    async with start(agent("a", LOOKS_UP, instructions="Be brief."), rated(model.url, "small", 0.9, 2)) as hive:
        api = Api(hive)
        await api.run("a", "Hi", context="c")
        await hive.result(
            id := await hive.submit(
                "a", {"text": "Where is A-7?"}, by=hive.started.tokens.owner, context="c", chat=True
            )
        )
        first, tool, last = (each for each in await api.steps({"id": id}) if each["kind"] in ("model", "tool"))
        assert texts(first) == [
            ("system", "Be brief."),
            ("user", "Hi"),
            ("assistant", "Hello."),
            ("user", "Where is A-7?"),
        ]
        assert [(each["name"], each["description"]) for each in first["offer"]["tools"]] == [
            ("look_up", "Finds an order.")
        ]
        assert [(part["type"], part["text"]) for part in first["reply"]["parts"]] == [
            ("reasoning", "I should look."),
            ("tool_call", '{"order": "A-7", "size": 100000}'),
        ]
        (attempt,) = first["attempts"]
        assert (attempt["model"], attempt["usage"], attempt["written"]) == ("small", {"tokens": 15, "usd": 0.00003}, 5)
        assert (json.loads(tool["arguments"]), tool["text"]) == (
            {"order": "A-7", "size": 100_000},
            f"A-7 has shipped.{'x' * 100_000}END",
        )
        assert first["started"] < tool["started"] < last["started"]
        assert all(each["seconds"] > 0 for each in (first, tool, last))
        sent = [each["content"] for each in model.requests[-1]["messages"] if each["role"] != "assistant"]
        assert [each[1] for each in texts(last) if each[0] != "assistant"] == sent

        shown = (await api.cli("runs", "show", id, "--full")).out
        for said in ("Be brief.", "look_up: Finds an order.", "(reasoning) I should look.", "10 in, 5 out", "xEND"):
            assert said in shown
        assert shown.count("Be brief.") == 1
        assert (await api.cli("runs", "show", id, "--step", tool["key"], "--json")).run["text"] == tool["text"]
        assert "no step `99`" in (await api.cli("runs", "show", id, "--step", "99")).err

        assert (await api.send("DELETE", "/chats/a", id="c")).is_success
        first = next(each for each in await api.steps({"id": id}) if each["kind"] == "model")
        assert ("Hello." in str(texts(first)), first["missing"]) == (
            False,
            ["1 earlier turns of the conversation have expired, or were forgotten."],
        )


async def test_a_prompts_picture_and_document_are_shown(start, model):
    model.script, picture = ["Seen."], png("42")
    async with start(agent("a"), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Read these."}, files={"a.png": picture, "b.txt": b"The total is 42."})
        await hive.result(id)
        (step,) = (each for each in await Api(hive).steps({"id": id}) if each["kind"] == "model")
        files = {part["name"]: part for each in step["messages"] for part in each["parts"] if part["type"] == "file"}
        assert files["inputs/a.png"]["pictures"][0].startswith("data:image/png;base64,")
        assert "The total is 42." in str(step["messages"])


async def test_a_loops_record_has_each_message_once(start, model):
    model.script = [*(tool_call("look_up", order=f"A-{number}", size=1_000) for number in range(40)), "Done."]
    async with start(agent("a", LOOKS_UP), profile(model.url)) as hive:
        run = await Api(hive).run("a", "Look.")
        database = hive.started.gateway.engine.database
        stored = b"".join(await database.redis.hvals(database.key("default", f"contents:{run['id']}")))
        assert (stored.count(b"A-0 has shipped"), stored.count(b"Finds an order")) == (1, 1)
        assert len((await Api(hive).steps(run))[-1]["messages"]) == 81


@pytest.mark.own_redis
async def test_past_its_limit_a_record_says_what_it_lacks(start, model, monkeypatch):
    from hivelet.gateway.storage import scripts

    monkeypatch.setattr(limits, "TRACE_BYTES", 3_000)
    monkeypatch.setattr(scripts, "_assemble", scripts._assemble.__wrapped__)
    model.script = [tool_call("look_up", order="A-7", size=5_000), "Done."]
    async with start(agent("a", LOOKS_UP), profile(model.url)) as hive:
        run = await Api(hive).run("a", "Look.")
        last = (await Api(hive).steps(run))[-1]
        assert (run["result"], "not recorded" in last["missing"][0], texts(last)[0]) == (
            "Done.",
            True,
            ("user", "Look."),
        )


@pytest.mark.processes
async def test_a_secret_that_code_passes_on_is_redacted_even_after_it_has_changed(start, model):
    code = """
    @agent.tool()
    def fetch(key: str) -> str:
        return "y" * 190 + key + "z" * 40_000 + key

    @agent.task
    async def main(ctx):
        key = os.environ["KEY"]
        await ctx.step(dict, key=key)
        await ctx.progress(f"Using {key}")
        await ctx.tool(fetch, key=key)
        await ctx.call("b", key)
        return await ctx.invoke(f"My key is {key}.")
    """
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "own", "key": "key"}}}]
    others = agent("a", code, env=env, agents=["b"]), agent("b"), profile(model.url)
    asks = policy(rule("asks", "tool", "ask", "tool == 'fetch'"))
    model.script = lambda request: request["messages"][-1]["content"]
    async with start(*others, asks, native("Secret", "own", stringData={"key": SECRET})) as hive:
        api = Api(hive)
        await hive.answer(await hive.question(id := await api.start("a", "Go")))
        assert SECRET in (await hive.result(id)).result
        await hive.deploy(*others, native("Secret", "own", stringData={"key": "another-dummy"}))
        run = await api.get(f"/runs/{id}")
        shown = [run["decided"], run["tasks"], await api.get(f"/runs/{id}/tools")]
        for task in run["tasks"]:
            shown += [await api.get(f"/runs/{id}/tasks/{task['id']}"), await api.steps(run, task["id"])]
        assert all("[redacted]" in str(each) for each in shown)
        assert [part for part in ("sk-d", "0123456789") if part in str(shown)] == []


def test_the_start_of_a_text_never_ends_within_a_secret():
    text = f"abc{SECRET}def"
    starts = {redacted_start(text, size, [SECRET]) for size in range(3, len(text) + 1)}
    assert starts == {"abc...", "abc[redacted]...", "abc[redacted]d...", "abc[redacted]de...", "abc[redacted]def"}


async def test_prompts_and_tool_calls_need_the_right_to_read_their_agent(start, model):
    model.script = lambda request: "Hello."
    code = "@agent.task\nasync def main(ctx):\n    return [await ctx.call('b', 'Hi'), await ctx.invoke('Private')]"
    async with start(agent("a", code, agents=["b"]), agent("b"), profile(model.url)) as hive:
        ann, bob, cy = Api(hive, "ann", "call"), Api(hive, "bob", "approve"), Api(hive, "cy", "read:a")
        run = await ann.run("a", "Go")
        root, child = (f"/runs/{run['id']}/tasks/{each['id']}" for each in run["tasks"])
        key = (await cy.get(root))["steps"][-1]["key"]
        for who in (ann, bob):
            for path in (root, f"{root}/steps/{key}", f"/runs/{run['id']}/tools"):
                assert (await who.send("GET", path)).status_code == 403
        assert "Private" in str(await cy.get(f"{root}/steps/{key}"))
        assert (await cy.send("GET", f"{child}/steps/{key}")).status_code == 403
        seen = [await who.get(f"/runs/{run['id']}") for who in (ann, bob, cy)]
        assert [[task["readable"] for task in each["tasks"]] for each in seen] == [[False] * 2] * 2 + [[True, False]]
        assert [(each["may_cancel"], each["may_retry"]) for each in seen] == [(True, True), *[(False, False)] * 2]


async def test_the_costs_of_models_tasks_and_the_ledger_add_up(start, model):
    code = """
    @agent.task
    async def main(ctx):
        await ctx.invoke("One", model="small")
        await ctx.invoke("Two", model="large")
        return await ctx.call("b", "Three")
    """
    model.script = lambda request: "Yes."
    models = rated(model.url, "small", 0.5, 1), rated(model.url, "large", 0.9, 10)
    async with start(agent("a", code, agents=["b"]), agent("b", model={"profile": "large"}), *models) as hive:
        api = Api(hive)
        run = await api.run("a", "Go")

        def split(rows):
            return {each["model"]: (each["calls"], each["tokens"], each["usd"]) for each in rows}

        parent, child = run["tasks"]
        assert split(parent["spend"]) == {"small": (1, 15, 0.000015), "large": (1, 15, 0.00015)}
        assert (split(child["spend"]), parent["usage"]) == (
            {"large": (1, 15, 0.00015)},
            {"tokens": 45, "usd": 0.000315},
        )
        ledger = (await api.get("/usage", by="model"))["groups"]
        assert split(run["spend"]) == split(each["group"] | each["spend"] for each in ledger)
        shown = (await api.cli("runs", "show")).out
        assert (
            "large: 15 tokens, $0.000150; small: 15 tokens, $0.000015; with its children: 45 tokens, $0.000315" in shown
        )


async def test_a_call_that_is_canceled_or_fails_is_shown_with_what_it_may_have_cost(start, model):
    async def script(request):
        if request["model"] == "best":
            return web.json_response({"error": {"message": "Bad key."}}, status=401)
        return await asyncio.Future()

    model.script = script
    async with start(agent("a"), rated(model.url, "best", 0.9, 1), rated(model.url, "slow", 0.8, 1)) as hive:
        api = Api(hive)
        id = await api.start("a", "Think.")
        await until(lambda: asked(model) == ["best", "slow"])
        assert (await api.steps({"id": id}))[-1]["state"] == "working"
        await api.post("/cancel", {"runs": [id], "to": None})

        async def settled():
            return None if (run := await api.get(f"/runs/{id}"))["settling"] else run

        run, total = await until(settled), (await api.get("/usage"))["total"]
        assert (
            run["usage"]
            == run["unconfirmed"]
            == {"tokens": total["unconfirmed_tokens"], "usd": total["unconfirmed_usd"]}
        )
        step = (await api.steps(run))[-1]
        refused, canceled = step["attempts"]
        assert (step["state"], texts(step), canceled["usage"], canceled["is_confirmed"]) == (
            "canceled",
            [("user", "Think.")],
            run["usage"],
            False,
        )
        assert refused["error"]["message"].startswith("The model `best` failed: its provider did not accept the key. ")
        assert run["usage"]["usd"] > 0
        assert "slow: up to " in (await api.cli("runs", "show")).out


async def test_the_cause_of_a_failure_is_not_an_error_that_was_handled(start):
    code = """
    def fail(text):
        raise ValueError(text)

    @agent.task
    async def main(ctx, text: str):
        if text not in ("own", "child"):
            for each in ("Handled here.", text):
                try:
                    await ctx.step(fail, each)
                except ValueError:
                    if each == text:
                        raise
        try:
            await ctx.call("a", "Fatal." if text == "child" else "Handled.")
        except TaskFailed:
            try:
                await ctx.call("a", "Handled later.")
            except TaskFailed:
                pass
            if text == "own":
                raise KeyError("mine") from None
            raise
    """
    async with start(agent("a", code, agents=["a"])) as hive:
        api = Api(hive)
        own, passed_on = await api.run("a", "own"), await api.run("a", "child")
        assert (own["cause"], passed_on["cause"]) == (own["id"], passed_on["tasks"][1]["id"])
        task = await api.get(f"/runs/{passed_on['id']}/tasks/{passed_on['cause']}")
        assert [each["text"] for each in task["steps"] if each["key"] == task["cause"]] == [
            "AgentError: ValueError: Fatal."
        ]
        assert (await api.get(f"/runs/{own['id']}/tasks/{own['id']}"))["cause"] is None


async def test_remote_built_in_refused_and_sandbox_calls_have_their_arguments(start, model, crm):
    calls = [
        tool_call("crm/find_invoice", id="A1"),
        tool_call("write_file", path="a.txt", content="A"),
        tool_call("launch", at="once"),
    ]
    model.script = [*calls, "Done."]
    own = agent("a", tools=["crm/*", "write_file"], mcpServers=[{"name": "crm", "url": crm.url}])
    async with start(own, profile(model.url), swarm(approval="never")) as hive:
        api = Api(hive)
        run = await api.run("a", "Go")
        rows = await api.get(f"/runs/{run['id']}/tools")
        assert [(each["name"], each["state"]) for each in rows] == [
            ("crm/find_invoice", "completed"),
            ("write_file", "completed"),
            ("launch", "failed"),
        ]
        assert [json.loads(each["arguments"]) for each in rows[:2]] == [
            {"id": "A1"},
            {"path": "a.txt", "content": "A"},
        ]
        await hive.result(id := await hive.submit("team", {}, [python("sum", "print(1 + 1)")]))
        (row,) = await api.get(f"/runs/{id}/tools")
        step = await api.get(f"/runs/{id}/tasks/{row['task']}/steps/{row['key']}")
        assert (json.loads(step["arguments"])["code"], json.loads(step["text"])["stdout"]) == ("print(1 + 1)", "2\n")


async def test_steps_are_in_the_order_in_which_they_began(start):
    code = """
    @agent.task
    async def main(ctx, text: str):
        if text == "Go":
            await asyncio.gather(ctx.call("a", "One"), ctx.progress("Waiting"))
            await ctx.step(len, "last")
    """
    async with start(agent("a", code, agents=["a"])) as hive:
        steps = await Api(hive).steps(await Api(hive).run("a", "Go"))
        assert {each["arguments"] for each in steps[:2]} == {'{"text":"One"}', '{"text":"Waiting"}'}
        assert steps[2]["name"] == "len"
