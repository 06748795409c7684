"""Seeded draws of odd replies, from every provider, streamed and not."""

import json
from random import Random

import pytest

from hivelet.protocol.journal import Outcome
from hivelet.protocol.transcript import Message
from hivelet.sdk.llm.loop import AgentLoop
from hivelet.sdk.llm.model_chain import ChainReply
from hivelet.sdk.llm.results import ToolResults
from hivelet.sdk.llm.tool_specs import Toolbox, ToolSpec
from tests.support.model_calls import WEATHER
from tests.support.providers import PROVIDERS, serving_provider
from tests.support.providers.replies import Call, Says

DRAWS = 30
WRITTEN = '{"name": "weather", "arguments": {"city": "Oslo"}}'
TEXTS = [
    *("", "", " \n", "Sunny.", "\n\nIt is 3 < 4 °C in Zürich 🙂 ", "[1] is <b>bold</b>", '{"city": "Oslo"}', "<thin"),
    *("<think>Hm, a <tag>.</think>\n\nSunny.", "<think>\n\n</think>", "<think>Never ending", "Hm.\n</think>\n\nSunny."),
    *(WRITTEN, f"[{WRITTEN}, {WRITTEN}]", f"<tool_call>{WRITTEN}</tool_call>", f"I will look.\n<tool_call>\n{WRITTEN}"),
    *(f"<think>Hm.</think><tool_call>{WRITTEN[:40]}", f"Write `<tool_call>{WRITTEN}</tool_call>` to call it."),
    *(WRITTEN.replace("weather", "other"), "Models write <think> first, and then </think>."),
]
IDS = [None, None, "", "same", "same", "x" * 70, "functions.weather:0", "has space"]
ARGUMENTS = [{"city": "Oslo"}, {"city": "Київ\n"}, {}]
BROKEN = ["", '{"city": "Os', "[1]", '{"city": NaN}']
OPENAI_PROTOCOL = ("openai", "deepseek", "mistral", "vllm")


def draw(chance, provider):
    """Only what that provider's protocol can carry."""
    writes_freely = provider in (*OPENAI_PROTOCOL, "responses")
    finishes = ["stop", "stop", "stop", "length", "filter", "refusal", "malformed", "abort"]
    calls = [
        Call(
            chance.choice(["weather", "weather", "weather", "no.such tool"]) if writes_freely else "weather",
            chance.choice(ARGUMENTS + (BROKEN if writes_freely else [])),
            chance.choice(IDS) if provider in OPENAI_PROTOCOL else None,
        )
        for _ in range(chance.choice([0, 0, 1, 1, 2, 3]))
    ]
    thought = chance.choice(["", "", "Let me see.", " Two\nlines. "])
    return Says(chance.choice(TEXTS), calls, thought, chance.choice(finishes), step=chance.choice([1, 2, 3, 7, 100]))


def comparable(answer):
    """An id that the provider did not give is drawn at random."""
    if answer.error:
        return answer.error.reason
    parts = [part.model_dump(exclude={"id"}) for part in answer.reply.message.parts]
    for part in parts:
        part["arguments"] = "".join(part.get("arguments", "").split()).encode().decode("unicode_escape")
    return answer.reply.cut, [part | {"arguments": part["arguments"].isascii() and part["arguments"]} for part in parts]


class OneReply:
    """Gives the loop one reply, and then an answer. It notes what the loop would ask next."""

    needs_tools = False

    def __init__(self, reply):
        self._replies = [
            ChainReply("0", "m", {}, reply.message, reply.cut),
            ChainReply("1", "m", {}, Message.of("assistant", "Done."), False),
        ]

    async def complete(self, messages, *args, **options):
        self.asked = messages
        return self._replies.pop(0)

    async def observe(self, *args):
        pass

    async def escalate(self, *args):
        return False


async def what_follows(reply):
    """Returns the next request's messages, and the arguments of each call that ran."""
    ran, request = [], Message.of("user", "Weather?")
    if not reply.message.calls:
        return [request, reply.message, Message.of("user", "And tomorrow?")], ran

    async def run(arguments):
        ran.append(arguments)
        return Outcome()

    async def report(name):
        pass

    toolbox, chain = Toolbox([ToolSpec(**WEATHER.model_dump(), call=run)], report), OneReply(reply)
    await AgentLoop(chain, [], request, toolbox, None, False, ToolResults(None, None, [], False), 2).answer()
    return chain.asked, ran


@pytest.mark.parametrize("name", PROVIDERS)
async def test_an_odd_reply_is_the_same_streamed_runs_no_cut_call_and_leaves_a_history_that_all_accept(ask, name):
    chance = Random(name)
    async with serving_provider(name) as provider:
        for number in range(DRAWS):
            says, answers = draw(chance, name), []
            await ask.use(provider.profile())
            for stream in (False, True):
                provider.script = [says] * 3
                answers.append(await ask("Weather?", tools=[WEATHER], stream=stream))
            whole, streamed = answers
            assert comparable(whole) == comparable(streamed), (says, whole.error, streamed.error)
            if not (reply := streamed.reply):
                assert whole.error.reason in ("EmptyReply", "MaxTokens", "ModelRefused") or says.finish in (
                    "filter",
                    "refusal",
                )
                continue
            assert reply.cut == (says.finish == "length"), says
            assert len({call.id for call in reply.message.calls}) == len(reply.message.calls)
            if "\n</think>\n" not in says.content or "<think>" in says.content:
                assert streamed.draft.rstrip() == reply.message.text.rstrip(), says
            messages, ran = await what_follows(reply)
            assert not (reply.cut and ran)
            async with serving_provider(list(PROVIDERS)[number % len(PROVIDERS)]) as other:
                for each in (provider, other):
                    each.script = ["Fine."]
                    await ask.use(each.profile())
                    answer = await ask(messages, tools=[WEATHER])
                    assert (answer.error, each.refusals) == (None, []), (says, each.name, json.dumps(each.requests[-1]))
