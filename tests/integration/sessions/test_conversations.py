"""What a model is shown of earlier turns, in a conversation and in a thread."""

import asyncio
import json

import pytest

from hivelet.gateway.features.models.prompts import SentMessages
from hivelet.protocol.transcript import Message, ToolCall
from tests.support.manifests import agent, policy, profile, rule
from tests.support.model_calls import KEYS, WEATHER
from tests.support.providers import serving_provider
from tests.support.providers.replies import Call, Says
from tests.support.servers.model import calls
from tests.support.waiting import until

DESK = """
@agent.tool
def book(day: str = "") -> dict:
    note("booked")
    return {"booking": "B-7731"}

@agent.tool
def read(page: int) -> str:
    return f"Page {page}. " + "word " * 6_000 + f"End {page}."

@agent.tool
async def slow() -> str:
    note("slow")
    await gate("slow")
    return "At last."
"""
THREAD = """
@agent.task
async def main(ctx, text: str):
    return await ctx.invoke(text, thread="talk")
"""
HISTORY = THREAD.replace('thread="talk"', "history=True")
KINDS = {"no code": DESK, "history": DESK + HISTORY, "thread": DESK + THREAD}


@pytest.fixture(params=KINDS)
def desk(request):
    return agent("a", KINDS[request.param])


def said(model, index=-1):
    messages = model.requests[index]["messages"]
    return [each.get("content") or each["tool_calls"][0]["function"]["name"] for each in messages]


async def test_a_later_turn_sees_an_earlier_call_its_result_and_its_reasoning(start, desk):
    async with (
        serving_provider("anthropic") as claude,
        start(desk, claude.profile(), KEYS) as hive,
        hive.client() as client,
    ):
        claude.script = [
            Says(calls=[Call("book")], thought="A booking."),
            Says("Booked.", thought="Done."),
            "Canceled.",
        ]
        session = await client.start_session("a", user="ada")
        assert [await client.call("a", text, session=session) for text in ("Book it.", "Cancel it.")] == [
            "Booked.",
            "Canceled.",
        ]
        assert "B-7731" in json.dumps(await client.export_user("ada"))
    blocks = [[block["type"] for block in each["content"]] for each in claude.requests[-1]["messages"]]
    assert blocks == [["text"], ["thinking", "tool_use"], ["tool_result"], ["thinking", "text"], ["text"]]
    assert ("B-7731" in claude.sent(), claude.refusals) == (True, [])


async def test_large_results_are_whole_and_push_no_turn_out_of_a_large_window(start, model, desk):
    model.script = ["Hello.", *(calls("read", page=page) for page in range(5)), "Read.", "Ada."]
    async with start(desk, profile(model.url, contextTokens=1_000_000)) as hive, hive.client() as client:
        session = await client.start_session("a")
        for text in ("My name is Ada.", "Read five pages.", "What is my name?"):
            await client.call("a", text, session=session)
    texts = said(model)
    assert (texts[0], [text[-6:] for text in texts if len(text) > 30_000]) == (
        "My name is Ada.",
        [f"End {n}." for n in range(5)],
    )


LONG = """
@agent.task
async def main(ctx, text: str):
    await gate("go")
    return text.upper()
"""


@pytest.mark.parametrize("ending", ["session", "user"])
async def test_long_requests_and_replies_are_whole_in_their_conversation_and_go_with_it(start, ending):
    texts = ['\u00e9 "long":"x" %1 ' * 50_000, "short", '],"reply":{"long":"x"}}' * 40_000]
    async with start(agent("a", LONG)) as hive, hive.client() as client:
        session = await client.start_session("a", user="ada")
        first = await client.send("a", texts[0], session=session, wait=False)
        assert (await client.export_user("ada"))[0]["messages"][0]["content"] == texts[0]
        hive.open("go")
        await hive.result(first.id)
        for text in texts[1:]:
            await client.call("a", text, session=session)
        history = [each["content"] for each in (await client.export_user("ada"))[0]["messages"]]
        assert history == [each for text in texts for each in (text, text.upper())]
        redis = hive.started.gateway.engine.database.redis
        (key,) = await redis.keys("*:long:*")
        messages = [name for name in await redis.hkeys(key) if name.endswith((b" user", b" assistant"))]
        assert (len(messages), await redis.ttl(key) > 0) == (4, True)
        await (client.end_session(session) if ending == "session" else client.forget_user("ada"))
        assert await redis.keys("*:long:*") == []


async def test_a_turn_that_failed_or_was_canceled_stays_with_its_outcome_and_the_tools_that_ran(start, model, desk):
    model.script = [calls("book"), "", "", "", calls("slow"), "I see."]
    async with start(desk, profile(model.url)) as hive, hive.client() as client:
        session = await client.start_session("a")
        assert (await client.send("a", "Book it.", session=session)).error.reason == "EmptyReply"
        waiting = await client.send("a", "Wait.", session=session, wait=False)
        await hive.noted("slow")
        await hive.runs.cancel(waiting.id, "tester")
        await client.call("a", "What happened?", session=session)
    texts = said(model)
    assert [*texts[:3], *texts[4:6]] == ["Book it.", "book", '{"booking": "B-7731"}', "Wait.", "slow"]
    for text, part in zip(
        [texts[3], *texts[6:]], ["failed with EmptyReply", "may or may not", "was canceled", "What"], strict=True
    ):
        assert part in text


@pytest.mark.parametrize("action", ["run", "model"])
async def test_a_denied_turn_stays_and_what_was_denied_reaches_no_model(start, model, action):
    model.script = lambda request: "Fine."
    rules = policy(rule("cards", action, when='text.contains("4111")'))
    async with start(agent("a"), rules, profile(model.url)) as hive, hive.client() as client:
        session = await client.start_session("a")
        assert (await client.send("a", "My card is 4111.", session=session)).error.reason == "Denied"
        assert await client.call("a", "Never mind.", session=session) == "Fine."
    assert ("4111" in json.dumps(model.requests), "failed with Denied" in said(model)[1]) == (False, True)


async def test_turns_of_a_conversation_run_one_after_the_other(start, model):
    first = asyncio.get_running_loop().create_future()
    model.script = [first, "Moved to Tuesday."]
    async with start(agent("a"), profile(model.url)) as hive, hive.client() as client:
        session = await client.start_session("a")
        await client.send("a", "Book Monday", session=session, wait=False)
        await until(lambda: model.requests)
        second = await client.send("a", "Sorry, Tuesday", session=session, wait=False)
        # Another conversation would have been behind the second turn, had that been queued.
        model.script.insert(0, "Hello.")
        assert await client.call("a", "Hello") == "Hello."
        first.set_result("Booked Monday.")
        await hive.result(second.id)
        history = [each["content"] for each in (await client.resume_session(session)).history]
    assert (said(model), history[3:]) == (["Book Monday", "Booked Monday.", "Sorry, Tuesday"], ["Moved to Tuesday."])
    assert history[:3] == said(model)


async def test_a_turn_that_waits_for_a_person_holds_up_none_and_keeps_its_place(start, model):
    model.script = [calls("book"), "It waits for a yes.", "Booked.", "Yes."]
    rules = policy(rule("bookings", "tool", "ask", approval={"allowRequester": True}))
    async with start(agent("a", DESK), rules, profile(model.url)) as hive, hive.client() as client:
        session = await client.start_session("a")
        waiting = await client.send("a", "Book it.", session=session)
        assert await client.call("a", "Is it booked?", session=session) == "It waits for a yes."
        assert ("no result yet" in said(model)[2], "has not ended" in said(model)[3]) == (True, True)
        assert (await client.answer(waiting, "yes")).result == "Booked."
        await client.call("a", "And now?", session=session)
    assert said(model) == [
        "Book it.",
        "book",
        '{"booking": "B-7731"}',
        "Booked.",
        "Is it booked?",
        "It waits for a yes.",
        "And now?",
    ]


@pytest.mark.processes
async def test_a_worker_that_dies_in_a_turn_leaves_each_message_once(start, model):
    answer = asyncio.get_running_loop().create_future()
    model.script = [calls("book"), answer, "Canceled."]
    async with start(agent("a", DESK + THREAD), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Book it."})
        await until(lambda: len(model.requests) == 2)
        hive.worker("a").kill()
        await hive.says("Starting it again")
        answer.set_result("Booked.")
        await hive.result(id)
        await hive.run("a", {"text": "Cancel it."})
    assert said(model) == ["Book it.", "book", '{"booking": "B-7731"}', "Booked.", "Cancel it."]


async def test_a_handler_that_is_tried_again_adds_its_finished_turn_once(start, model):
    code = """
    @agent.on("said", retries=1, backoff=0)
    async def talk(ctx, text: str):
        answer = await ctx.invoke(text, thread="talk", output=int)
        note("tried")
        if Path(os.environ["MARKS"], "notes").read_text() == "tried\\n":
            raise ValueError("Once more.")
        return answer
    """
    model.script, talker = ["1", "2"], agent("a", code, events={"subscribe": ["said"]})
    async with start(talker, profile(model.url)) as hive, hive.client() as client:
        for text, number in (("One", 1), ("Two", 2)):
            assert (await hive.result((await client.publish("said", {"text": text}))["a"])).result == number
    assert said(model) == ["One", "1", "Two"]


async def test_an_untrusted_result_taints_each_later_turn_that_reads_it(start, model, crm):
    model.script = [calls("crm__fetch"), "Read.", calls("crm__send_mail", to="x"), "Refused."]
    rules = policy(rule("tainted", "tool", when="run.tainted"))
    async with (
        start(
            agent("a", tools=["crm/*"], mcpServers=[crm.spec(untrusted=["fetch"])]), rules, profile(model.url)
        ) as hive,
        hive.client() as client,
    ):
        session = await client.start_session("a")
        for text in ("Read the page.", "Mail it."):
            await client.call("a", text, session=session)
    assert (crm.names(), "Denied" in model.heard()) == (["fetch"], True)


@pytest.mark.parametrize("forgets", [False, True])
async def test_a_message_crosses_the_link_once_unless_the_gateway_has_lost_it(start, model, monkeypatch, forgets):
    filled, whole = SentMessages.resolve, []

    def counting(self, worker, request):
        whole.append(sum(isinstance(each, Message) for each in request.messages))
        if forgets:
            self._messages.clear()
        return filled(self, worker, request)

    monkeypatch.setattr(SentMessages, "resolve", counting)
    model.script = [*(calls("read", page=page) for page in range(3)), "Read."]
    async with start(agent("a", DESK), profile(model.url)) as hive:
        assert (await hive.run("a", {"text": "Read."})).result == "Read."
    assert (whole, len(said(model))) == ([1, 2, 3, 2, 5, 2, 7] if forgets else [1, 2, 2, 2], 7)


def turn(number, words):
    call = Message(role="assistant", parts=[ToolCall(id=f"c{number}", name="weather", arguments="{}")])
    result = Message.result(f"c{number}", f"Result {number}. " + "word " * words)
    return [Message.of("user", f"Question {number}."), call, result, Message.of("assistant", f"Answer {number}.")]


async def test_only_the_providers_refusal_shortens_a_prompt_for_a_model_that_nobody_knows(ask, stream):
    past = [
        Message.of("user", "My name is Ada. " + "word " * 4_000),
        Message.of("assistant", "Hello."),
        *turn(1, 20_000),
    ]
    asked = {
        "messages": [*past, Message.of("user", "My name?")],
        "past": len(past),
        "tools": [WEATHER],
        "stream": stream,
    }
    async with serving_provider("vllm") as vllm:
        await ask.use(vllm.profile(model={"name": "hosted_vllm/unheard-of"}))
        vllm.script = ["Ada.", "Ada."]
        assert ((await ask(**asked)).notes, all(each.text in vllm.sent() for each in past)) == ("", True)

        vllm.protocol.window = 16_000
        answer = await ask(**asked)
        assert "were shortened" in answer.notes, (answer, vllm.refusals)
        assert all(part in vllm.sent() for part in (past[0].text, "Result 1.", "left out here", "Answer 1."))

        assert (await ask("word " * 20_000, stream=stream)).error.reason == "TooLarge"


async def test_old_results_are_dropped_before_old_turns_and_a_note_replaces_each(ask):
    async with serving_provider("vllm") as vllm:
        await ask.use(vllm.profile(contextTokens=4_000))
        for turns, dropped in ((8, False), (60, True)):
            past, vllm.script = [each for number in range(turns) for each in turn(number, 1_000)], ["Fine."]
            messages = [Message.of("system", "Be brief."), *past, Message.of("user", "And now?")]
            answer = await ask(messages, past=len(past) + 1, tools=[WEATHER])
            system, *sent = (each.get("content") or "" for each in vllm.requests[-1]["messages"])
            assert (system[:9], sent[-2:], vllm.refusals) == ("Be brief.", [f"Answer {turns - 1}.", "And now?"], [])
            assert [
                "Question 0." not in sent,
                "turns are left out" in system,
                "turns were left out" in answer.notes,
            ] == [dropped] * 3


async def test_a_conversation_keeps_a_question_and_its_answer(start):
    code = """
    @agent.task
    async def main(ctx, text: str):
        return f"Got {await ctx.ask('Which city?')}." if text == "Book." else await ctx.session.history()
    """
    async with start(agent("a", code)) as hive, hive.client() as client:
        session = await client.start_session("a")
        await client.answer(await client.send("a", "Book.", session=session), "Lima")
        history = await client.call("a", "And?", session=session)
    assert [each["content"] for each in history] == ["Book.", "Which city?", "Lima", "Got Lima."]
    assert [each["role"] for each in history] == ["user", "assistant"] * 2


async def test_a_request_that_cannot_fit_a_declared_window_is_refused_unsent(ask):
    async with serving_provider("vllm") as vllm:
        await ask.use(vllm.profile(contextTokens=4_000))
        assert ((await ask("word " * 20_000)).error.reason, vllm.requests) == ("TooLarge", [])
