"""What comes of cut, empty, refused and odd replies. Each test runs with the reply whole and with it streamed."""

import json

import httpx
import pytest

from hivelet import limits
from tests.support.manifests import agent
from tests.support.model_calls import KEYS, WEATHER
from tests.support.providers import serving_provider
from tests.support.providers.replies import Call, Says

TOOLS = """
@agent.tool
def purge(table: str, keep_ids: list[int] = []) -> str:
    note(f"purged {table}")
    return "Purged."

@agent.task
async def main(ctx, text: str):
    return await ctx.invoke(text, stream=True, output=int if text == "Count." else None)
"""
LIST_FILES = '{"name": "list_files", "arguments": {}}'


@pytest.fixture
async def vllm():
    async with serving_provider("vllm") as provider:
        yield provider


@pytest.fixture
async def hive(start, vllm):
    async with start(agent("a", tools=["list_files", "write_file"]), agent("b", TOOLS), vllm.profile(), KEYS) as found:
        yield found


def heard(provider):
    return provider.requests[-1]["messages"][-1]["content"]


async def test_a_cut_answer_fails_with_its_cause_and_keeps_its_text(hive, vllm, stream):
    vllm.script = [Says("Whatever you do, do not delete the", finish="length")]
    run = await hive.run("a", {"text": "Advise me."}, stream=stream)
    assert (run.state, run.error.reason, run.result) == ("failed", "MaxTokens", "Whatever you do, do not delete the")
    assert "`max_tokens`" in run.error.message

    vllm.script = [Says("12", finish="length")] * limits.OUTPUT_TRIES
    assert (await hive.run("b", {"text": "Count."}, stream=stream)).error.reason == "MaxTokens"
    assert "was cut off" in heard(vllm)


async def test_a_cut_call_never_runs_and_the_model_is_told_why(hive, vllm, stream):
    whole = Call("purge", {"table": "users"})
    # The second server hides the cut, as some do whenever a reply has a call.
    for cut in (Says(calls=[whole], finish="length"), Says(calls=[whole], written=16_384)):
        vllm.script = [cut, "I gave up."]
        assert (await hive.run("b", {"text": "Purge."}, stream=stream)).result == "I gave up."
        assert (hive.notes(), "did not run" in heard(vllm), "`max_tokens`" in heard(vllm)) == ([], True, True)

    vllm.requests.clear()
    vllm.script = [Says(calls=[Call("write_file", '{"path": "a.txt", "content": "Once')], finish="length")] * 20
    error = (await hive.run("a", {"text": "Write."}, stream=stream)).error
    assert (error.reason, "`write_file`" in error.message, len(vllm.requests)) == ("MaxTokens", True, 3)
    assert vllm.refusals == []


async def test_an_empty_reply_after_a_tool_is_asked_again_and_then_fails(hive, vllm, stream):
    listing = Says(calls=[Call("list_files")])
    vllm.script = [listing, "", "There are none."]
    assert (await hive.run("a", {"text": "Files?"}, stream=stream)).result == "There are none."
    vllm.script = [listing, "", " \n", Says(thought="Hm.")]
    run = await hive.run("a", {"text": "Files?"}, stream=stream)
    assert (run.error.reason, run.usage.tokens, vllm.script, vllm.refusals) == ("EmptyReply", 60, [], [])
    assert "Your reply was empty" in heard(vllm)


async def test_a_call_that_is_written_as_text_is_the_call(hive, vllm, stream):
    for text in (f"<tool_call>{LIST_FILES}</tool_call>", LIST_FILES, f"<think>So.</think>\n<tool_call>\n{LIST_FILES}"):
        vllm.script = [text, "There are none."]
        assert (await hive.run("a", {"text": "Files?"}, stream=stream)).result == "There are none."
        assert heard(vllm) == "[]"


async def test_a_call_in_prose_is_neither_run_nor_the_answer_until_the_model_says_which(hive, vllm, stream):
    prose = f"Here is the correct call:\n\n{LIST_FILES}\n\nThis will list them."
    vllm.script = [prose, LIST_FILES, "There are none."]
    assert ((await hive.run("a", {"text": "Files?"}, stream=stream)).result, heard(vllm)) == ("There are none.", "[]")
    vllm.script = [prose, prose]
    assert (await hive.run("a", {"text": "How would you ask?"}, stream=stream)).result == prose
    assert ("did not run" in heard(vllm), vllm.script, vllm.refusals) == (True, [], [])
    vllm.script = [example := f"Like this:\n```json\n{LIST_FILES}\n```"]
    assert (await hive.run("a", {"text": "How would you ask?"}, stream=stream)).result == example


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer"},
        {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
        {"type": "object", "properties": {"name": {"type": "string"}}},
    ],
)
async def test_a_written_call_that_cannot_be_the_output_is_the_call(ask, vllm, stream, schema):
    await ask.use(vllm.profile())
    call = '{"name": "weather", "arguments": {}}'
    for text in (call, f"<tool_call>{call}</tool_call>"):
        vllm.script = [text]
        answer = await ask(tools=[WEATHER], stream=stream, reply_schema=schema)
        message = answer.reply.message
        assert (message.text, [each.name for each in message.calls], answer.draft) == ("", ["weather"], "")


async def test_text_stays_text_if_it_calls_no_offered_tool_or_can_be_the_output(ask, vllm, stream):
    await ask.use(vllm.profile())
    call = '{"name": "weather", "arguments": {}}'
    outputs = [{"type": "object"}, {"type": "object", "properties": {"name": {}, "arguments": {}}}]
    cases = [(LIST_FILES, {}), (f"Send `<tool_call>{call}` to it.", {})]
    cases += [(call, {"reply_schema": schema}) for schema in outputs]
    for text, fields in cases:
        vllm.script = [text]
        answer = await ask(tools=[WEATHER], stream=stream, **fields)
        assert (answer.reply.message.text, answer.reply.message.calls, answer.draft) == (text, [], text * stream)


@pytest.mark.parametrize("ids", [("", ""), ("same", "same")])
async def test_calls_with_empty_or_equal_ids_get_unique_ones(hive, vllm, stream, ids):
    both = [Call("write_file", {"path": f"outputs/{index}", "content": ""}, id) for index, id in enumerate(ids)]
    vllm.script = [Says(calls=both), Says(calls=both), "Done."]
    run = await hive.run("a", {"text": "Write."}, stream=stream)
    sent = [each["tool_call_id"] for each in vllm.requests[-1]["messages"] if each["role"] == "tool"]
    assert (run.result, list(run.files), len(set(sent)), all(sent)) == ("Done.", ["0", "1"], 4, True)


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "mistral"])
async def test_a_refusal_fails_with_its_words_and_no_other_model_is_asked(ask, vllm, name, stream):
    async with serving_provider(name) as provider:
        await ask.use(
            provider.profile("a", capabilities={"reasoning": 1}), vllm.profile("b", capabilities={"reasoning": 0})
        )
        provider.script = [Says("I cannot help with that.", finish="refusal")]
        error = (await ask(stream=stream)).error
    assert (error.reason, error.message) == ("ModelRefused", "The model `a` refused: I cannot help with that.")
    assert vllm.requests == []


async def test_geminis_malformed_call_is_asked_again_and_then_fails(ask, stream):
    async with serving_provider("gemini") as gemini:
        await ask.use(gemini.profile())
        gemini.script = [Says(finish="malformed"), "Sunny.", *[Says(finish="malformed")] * 3]
        assert (await ask(tools=[WEATHER], stream=stream)).reply.message.text == "Sunny."
        error = (await ask(tools=[WEATHER], stream=stream)).error
    assert (error.reason, "MALFORMED_FUNCTION_CALL" in error.message, gemini.script) == ("EmptyReply", True, [])


@pytest.mark.parametrize(
    ("says", "reason", "said"),
    [
        (Says("Half", finish="filter"), "ModelError", "withheld"),
        (Says(thought="Hm", finish="length"), "MaxTokens", "16384"),
    ],
)
async def test_a_reply_that_is_withheld_or_never_begun_fails_and_is_paid_for(ask, vllm, stream, says, reason, said):
    await ask.use(vllm.profile())
    vllm.script = [says]
    error = (await ask(stream=stream)).error
    assert (error.reason, said in error.message, ask.view.tokens) == (reason, True, 15)


async def test_thoughts_are_kept_apart_from_the_answer_and_are_not_streamed(ask, vllm, stream):
    await ask.use(vllm.profile())
    for says in (Says("\n\nYes.", thought="Is it?"), Says("<think>\nIs it?\n</think>\n\nYes.", step=3)):
        vllm.script = [says]
        answer = await ask(stream=stream)
        message = answer.reply.message
        assert (message.text, message.reasoning[0].text, answer.draft) == ("Yes.", "Is it?", "Yes." * stream)


async def test_the_openai_endpoint_never_says_stop_for_a_cut_answer(hive, vllm, stream):
    vllm.script = [Says("Do not delete the", finish="length")]
    body = {"model": "a", "messages": [{"role": "user", "content": "Advise me."}], "stream": stream}
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {hive.started.tokens.user_token}"}) as http:
        said = (await http.post(f"{hive.started.url}/v1/chat/completions", json=body, timeout=60)).text
    error = json.loads(said.strip().splitlines()[-1].removeprefix("data: "))["error"]
    assert (error["code"], '"stop"' in said) == ("MaxTokens", False)


async def test_a_reply_that_its_server_aborted_is_no_answer(ask, vllm, stream):
    await ask.use(vllm.profile())
    vllm.script = [Says("The total is 12", finish="abort"), "The total is 1200."]
    assert (await ask(stream=stream)).reply.message.text == "The total is 1200."


async def test_an_answer_about_think_tags_stays_whole(ask, vllm, stream):
    await ask.use(vllm.profile())
    for text in (
        "End with\n</think>\nand answer.",
        "Like so:\n```\n</think>\n\nAnswer\n```",
        "Use <think> and </think>.",
    ):
        vllm.script = [text]
        assert (await ask(stream=stream)).reply.message.text == text


async def test_a_written_call_is_made_although_the_model_goes_on_to_make_up_its_result(ask, vllm, stream):
    call = '{"name": "weather", "arguments": {"city": "Oslo"}}'
    vllm.script = [f"\n{call}\n\nIt rains.", f"{call}\n{call}\nThe result: {{}}", f"{call} is how to call it."]
    await ask.use(vllm.profile())
    for count in (1, 2):
        answer = await ask(tools=[WEATHER], stream=stream)
        assert (answer.reply.message.text, answer.draft) == ("", "")
        assert [each.arguments for each in answer.reply.message.calls] == ['{"city": "Oslo"}'] * count
    assert (await ask(tools=[WEATHER], stream=stream)).reply.message.calls == []


async def test_a_written_call_that_is_not_json_is_no_answer(ask, vllm, stream):
    broken = '{"name": "weather", "arguments": {"city": Oslo}}'
    vllm.script = ['{"name": "weather", "arguments": {"city": """Oslo\nor Bergen"""}}', broken]
    await ask.use(vllm.profile())
    for arguments in ('{"city": "Oslo\\nor Bergen"}', broken):
        answer = await ask(tools=[WEATHER], stream=stream)
        assert ([call.arguments for call in answer.reply.message.calls], answer.draft) == ([arguments], "")
