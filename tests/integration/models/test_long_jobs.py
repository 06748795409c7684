"""Long loops, large results, and prompts that outgrow their window or strain their budget."""

import asyncio
import json
import re
from itertools import count, pairwise

import pytest

from hivelet.protocol.transcript import Message
from tests.support.manifests import agent, profile
from tests.support.model_calls import KEYS, WEATHER
from tests.support.providers import serving_provider
from tests.support.providers.replies import Call, Says
from tests.support.servers.model import calls, reply, sent_text, several

GO = {"text": "Go."}
PAGES = """
@agent.tool(read_only=True)
def page(number: int, size: int) -> str:
    note(number)
    return f"Page {number} begins. " + "Some filler text. " * (size // 18) + f"Its secret is s{number}x."
"""


def id_in(text):
    return re.search(r"id ([0-9a-f]{8})", text)[1]


def is_summary(request):
    return "You write the summary" in str(request["messages"][0]["content"])


async def test_a_job_of_25_calls_completes(start, model):
    model.script = [*(calls("write_file", path=f"outputs/{n}", content="x") for n in range(25)), "Done."]
    async with start(agent("a", tools=["write_file"]), profile(model.url)) as hive:
        run = await hive.run("a", GO)
    assert (run.result, len(run.files)) == ("Done.", 25)


@pytest.mark.parametrize("at_once", [False, True])
async def test_results_that_outgrow_the_window_can_be_read_again(start, at_once):
    async with serving_provider("vllm") as provider:
        reads = [Call("page", {"number": n, "size": 12_000}, f"c{n}") for n in range(3)]
        provider.protocol.window = 8_192
        provider.script = [Says(calls=reads)] if at_once else [Says(calls=[each]) for each in reads]
        provider.script += [Says(calls=[Call("read_tool_result", {"search": "secret is S0"})]), "Done."]
        async with start(agent("a", PAGES), provider.profile(contextTokens=8_192), KEYS) as hive:
            run = await hive.run("a", GO)
    assert (run.result, provider.refusals, "context window" in run.tasks[0].notes[0]) == ("Done.", [], True)
    assert ("s0x" in provider.sent(-2), "s0x" in provider.requests[-1]["messages"][-1]["content"]) == (False, True)


async def test_a_window_that_only_the_server_knows_is_learnt(start):
    async with serving_provider("vllm") as provider:
        provider.protocol.window = 8_192
        provider.script = [*(Says(calls=[Call("page", {"number": n, "size": 12_000})]) for n in range(4)), "Done."]
        async with start(agent("a", PAGES), provider.profile(), KEYS) as hive:
            assert (await hive.run("a", GO)).result == "Done."
    assert all(text in provider.sent() for text in ("read_tool_result has it", "s3x"))


@pytest.mark.parametrize("remote", [False, True])
async def test_17_results_of_2_mb_stay_out_of_the_journal_and_can_be_paged(start, model, crm, remote):
    @crm.server.tool(structured_output=False)
    def page(number: int, size: int):
        return f"Page {number} begins. " + "Some filler text. " * (size // 18) + f"Its secret is s{number}x."

    name, steps = "crm__page" if remote else "page", count()

    def script(request):
        step, results = next(steps), [each["content"] for each in request["messages"] if each["role"] == "tool"]
        if step < 17:
            return calls(name, number=step, size=2_000_000)
        if step == 17:
            return several(*(calls("read_tool_result", id=id_in(each), offset=1_999_990) for each in results))
        return " ".join(re.findall(r"s\d+x", "".join(results[17:])))

    model.script = script
    reader = agent("a", tools=["crm/page"], mcpServers=[crm.spec()]) if remote else agent("a", PAGES)
    async with start(reader, profile(model.url)) as hive:
        assert (await hive.run("a", GO)).result == " ".join(f"s{n}x" for n in range(17))
    assert len(json.dumps(model.requests[-1])) < 200_000


async def test_code_gets_a_long_result_whole_also_in_a_replay(start):
    code = f"""{PAGES}
@agent.tool
def rows() -> list[int]:
    return list(range(50_000))

@agent.task
async def main(ctx):
    text, numbers = await ctx.tool(page, number=1, size=90_000), await ctx.tool(rows)
    await ctx.sleep(0.6)
    return text[-4:], sum(numbers)
"""
    async with start(agent("a", code)) as hive:
        run = await hive.run("a")
        assert (run.result, await hive.attempts(run), hive.notes()) == (["s1x.", sum(range(50_000))], 2, ["1"])


async def test_a_long_loop_is_summarised_keeps_its_prefix_and_replays(start, model):
    code = f"""{PAGES}
@agent.task
async def main(ctx):
    answer = await ctx.invoke("Read them all.")
    await ctx.sleep(0.6)
    return answer
"""
    steps, summaries = count(), count(1)

    def script(request):
        if is_summary(request):
            return f"Summary {next(summaries)}."
        return calls("page", number=step, size=400) if (step := next(steps)) < 90 else "Done."

    model.script = script
    async with start(agent("a", code), profile(model.url, contextTokens=4_000)) as hive:
        run = await hive.run("a")
        assert (run.result, await hive.attempts(run), len(hive.notes())) == ("Done.", 2, 90)
    first, second, *_ = filter(is_summary, model.requests)
    turns = [each["messages"] for each in model.requests if not is_summary(each)]
    assert ("Page 0" in sent_text(first) or "Removed" in sent_text(first), "Summary 1." in sent_text(second)) == (
        True,
        True,
    )
    assert (len(turns), turns[-1][0]["content"].startswith("Read them all.")) == (91, True)
    assert max(len(json.dumps(each)) for each in turns) < 4 * 4_000
    assert sum(later[: len(earlier)] == earlier for earlier, later in pairwise(turns)) >= 72


async def test_a_later_turn_reuses_the_summary_and_can_read_an_old_result(start, model):
    def script(request):
        heard = request["messages"][-1]["content"]
        if is_summary(request):
            return f"The first result has id {id_in(sent_text(request))}."
        if heard.endswith("Read."):
            return calls("page", number=0, size=3_000)
        if heard.endswith("Again."):
            return calls("read_tool_result", id=id_in(sent_text(request)), search="secret")
        return "".join(re.findall(r"s\d+x", heard)) if "matches" in heard else "Fine."

    model.script = script
    async with start(agent("a", PAGES), profile(model.url, contextTokens=3_000)) as hive:
        texts = ["Read.", *(f"Turn {n}. " + "word " * 300 for n in range(8)), "Short.", "Again."]
        runs = [await hive.run("a", {"text": text}, chat=True, context="one") for text in texts]
    assert (runs[-1].result, hive.notes()) == ("s0x", ["0"])
    assert "read_tool_result" in json.dumps(model.requests[-2]["tools"])
    assert sum("Turn 0." in sent_text(each) for each in model.requests if is_summary(each)) == 1


async def test_a_callers_own_long_history_is_summarised(start, model):
    model.script = lambda request: "Ann lives in Oslo." if is_summary(request) else "Fine."
    history = [{"role": role, "content": f"{n} " + "word " * 200} for n in range(20) for role in ("user", "assistant")]
    async with start(agent("a"), profile(model.url, contextTokens=2_000)) as hive:
        assert (await hive.run("a", {"text": "Where?", "history": history})).result == "Fine."
    *summaries, last = map(sent_text, model.requests)
    assert all(any(f"{n} word" in each for each in (*summaries, last)) for n in range(20))
    assert ("Ann lives in Oslo." in last, last.endswith("Where?")) == (True, True)


async def test_read_only_calls_run_at_the_same_time_and_others_in_their_order(start, model, crm):
    barrier = asyncio.Barrier(4)

    @crm.server.tool()
    async def look(n: int) -> int:
        await barrier.wait()
        crm.calls.append(("look", n))
        return n

    looks = [calls("crm__look", n=n) for n in range(4)]
    model.script = [several(*looks, calls("crm__refund", amount=1), *looks), "Done."]
    async with start(agent("a", tools=["crm/*"], mcpServers=[crm.spec(readOnly=["look"])]), profile(model.url)) as hive:
        assert (await hive.run("a", GO)).result == "Done."
    results = [each["content"] for each in model.requests[1]["messages"] if each["role"] == "tool"]
    assert (crm.names().index("refund"), results) == (4, [*"0123", "Refunded 1.0.", *"0123"])


async def test_concurrent_calls_of_the_agents_own_tools_replay(start, model):
    code = """
    barrier = None

    @agent.tool(read_only=True)
    async def look(n: int) -> int:
        global barrier
        await (barrier := barrier or asyncio.Barrier(3)).wait()
        await asyncio.sleep(0.1 - n / 30)
        note(n)
        return n

    @agent.task
    async def main(ctx):
        answer = await ctx.invoke("Look.")
        await ctx.sleep(0.6)
        return answer
    """
    model.script = [several(*(calls("look", n=n) for n in range(3))), "Done."]
    async with start(agent("a", code), profile(model.url)) as hive:
        run = await hive.run("a")
        assert (run.result, await hive.attempts(run), sorted(hive.notes())) == ("Done.", 2, [*"012"])


@pytest.mark.parametrize("text", ["The quick brown fox jumps over the lazy dog, twice. ", "word ", "x"])
async def test_a_prompt_that_fits_the_budget_is_sent(bench, ask, model, text):
    model.script = [reply("Fine.", prompt_tokens=100_000, completion_tokens=5)]
    await ask.use(profile(model.url), budget={"tokens": 200_000})
    assert (await ask(text * (400_000 // len(text)))).error is None


@pytest.mark.parametrize("text", ["7", "語", "q;", "xq zj "])
async def test_a_prompt_that_may_not_fit_the_budget_is_refused(bench, ask, model, text):
    await ask.use(profile(model.url), budget={"tokens": 200_000})
    assert ((await ask(text * (400_000 // len(text.encode())))).error.reason, model.requests) == ("BudgetExceeded", [])


@pytest.mark.parametrize(("name", "mark"), [("anthropic", '"cache_control"'), ("bedrock", '"cachePoint"')])
async def test_claude_is_asked_to_cache_and_the_cache_is_priced(ask, name, mark, stream):
    system, question = Message.of("system", "Be brief."), Message.of("user", "Weather?")
    async with serving_provider(name) as provider:
        prices = {"inputPerMillion": 10, "outputPerMillion": 0, "cacheReadPerMillion": 1}
        await ask.use(provider.profile(cost=prices))
        provider.script = [Says(calls=[Call("weather")]), Says("Rain.", cached=(1_000, 200)), "Hi."]
        calling = (await ask([system, question], tools=[WEATHER])).reply.message
        await ask(
            [system, question, calling, Message.result(calling.calls[0].id, "Rain")], tools=[WEATHER], stream=stream
        )
        assert (ask.view.tokens, ask.view.usd) == (1_215, pytest.approx((10 * 10 + 1_000 * 1 + 200 * 12.5) / 1e6))
        await ask([question])
        assert ([provider.sent(index).count(mark) for index in range(3)], provider.refusals) == ([2, 3, 0], [])
        await ask.use(provider.profile())
        costs = []
        for cached in ((1_000, 0), (0, 1_000)):
            provider.script = [Says("Rain.", written=0, cached=cached)]
            await ask([question], stream=stream)
            costs.append(ask.view.usd)
        assert costs[1] > 10 * costs[0] > 0
