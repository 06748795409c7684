"""`ctx.complete` is one turn of a model, under the guardian, the budget and the journal."""

import pytest

from tests.support.manifests import agent, policy, profile, rule
from tests.support.model_calls import CITY, KEYS
from tests.support.providers import serving_provider
from tests.support.providers.replies import Call, Says

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
LOOP = """
@agent.task
async def main(ctx, tools: list):
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]
    while (reply := await ctx.complete(messages, tools=tools)).get("tool_calls"):
        messages += [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "Rain"}]
        await ctx.sleep(0.6)
    return messages[2], reply
"""
ONCE = """
class Count(BaseModel):
    n: int

@agent.task
async def main(ctx, messages: object = [{"role": "user", "content": "Count."}], tools: list = []):
    return (await ctx.complete(messages, tools=tools, output=Count))["parsed"].n
"""


async def test_a_loop_of_ones_own_is_replayed_and_gives_the_model_its_reasoning_back(start):
    async with serving_provider("anthropic") as provider:
        provider.script = [Says(calls=[Call("weather", {"city": "Oslo"}, "one")], thought="Look."), "It rains."]
        async with start(agent("a", LOOP, instructions="Unused."), provider.profile(), KEYS) as hive:
            run = await hive.run("a", {"tools": TOOLS})
            assert (await hive.attempts(run), len(provider.requests), provider.refusals) == (2, 2, [])
    call = {"id": "one", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    calling = {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_content": "Look."}
    assert run.result == [calling, {"role": "assistant", "content": "It rains."}]
    assert ("Be brief." in provider.sent(), "Unused." in provider.sent()) == (True, False)


async def test_output_is_validated_and_a_bad_reply_is_an_error(start, model):
    model.script = [{"n": 3}, {"n": "many"}]
    async with start(agent("a", ONCE), profile(model.url)) as hive:
        good, bad = await hive.run("a"), await hive.run("a")
    assert (good.result, bad.error.reason, "n: Input should be" in bad.error.message) == (3, "InvalidOutput", True)


async def test_the_guardian_and_the_budget_stop_it(start, model):
    rules = policy(rule("no", "model", when='agent == "denied"'))
    async with start(
        agent("denied", ONCE), agent("poor", ONCE, budget={"tokens": 1}), rules, profile(model.url)
    ) as hive:
        assert [(await hive.run(name)).error.reason for name in ("denied", "poor")] == ["Denied", "BudgetExceeded"]
    assert model.requests == []


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"messages": "Hi"}, "`messages` is a list"),
        ({"messages": [{"content": "Hi"}]}, "`messages[0]` is not in OpenAI's chat format. It lacks 'role'"),
        ({"messages": [{"role": "boss", "content": "Hi"}]}, "`messages[0]` is not valid"),
        ({"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]}, "no `file_id`"),
        ({"tools": [{"type": "web_search"}]}, "`tools[0]` must have the form"),
    ],
)
async def test_a_wrong_argument_is_named(start, model, given, cause):
    async with start(agent("a", ONCE), profile(model.url)) as hive:
        error = (await hive.run("a", given)).error
    assert (error.reason, cause in error.message, model.requests) == ("InvalidInput", True, [])
