"""Promises 3 and 4: rights only narrow, and budgets are hard."""

import asyncio
import random

import pytest
from aiohttp import web

from hivelet import HiveletError
from hivelet.resources.spec.common import RUN_DEPTH
from hivelet.testing.model import AssistantMessage
from tests.support.engine import call, complete, permit
from tests.support.manifests import agent, policy, profile
from tests.support.servers.model import calls, reply
from tests.support.waiting import until

SHORT = {"parameters": {"max_tokens": 1000}}
PRICED = {"inputPerMillion": 1000, "outputPerMillion": 1000}


def full():
    return reply("Hi", prompt_tokens=100, completion_tokens=1000)


async def children(bench, count):
    """A run of `a`, and the leases of its children on `b`."""
    id = await bench.submit()
    root = await bench.take()
    for key in range(count):
        await bench.perform(call(root, key=str(key)))
    return id, [await bench.take("b") for _ in range(count)]


@pytest.mark.parametrize("budget", [{"tokens": 3600}, {"usd": 3.6}])
async def test_twenty_tasks_race_for_three_model_calls(bench, model, budget):
    await bench.publish(
        agent("a", agents=["b"], budget=budget), agent("b"), profile(model.url, model=SHORT, cost=PRICED)
    )

    async def script(request):
        await until(lambda: len(model.requests) >= 3)
        return full()

    model.script = script
    id, leases = await children(bench, 20)
    outcomes = await asyncio.gather(*(bench.perform(complete(lease), "b") for lease in leases))
    assert len(model.requests) == 3
    assert sorted(each.error.reason if each.error else "" for each in outcomes) == [""] * 3 + ["BudgetExceeded"] * 17
    view = await bench.runs.view(id)
    assert (view.tokens, view.usd) == (3300, 3.3)


async def test_a_refused_call_gives_its_share_back(bench, model):
    await bench.publish(agent("a", agents=["b"], budget={"tokens": 1200}), agent("b"), profile(model.url, model=SHORT))
    model.script = [web.json_response({"error": {"message": "No."}}, status=400) for _ in range(4)] + [full()]
    id, leases = await children(bench, 5)
    outcomes = await asyncio.gather(*(bench.perform(complete(lease), "b") for lease in leases))
    assert sorted(each.error.reason if each.error else "" for each in outcomes) == [""] + ["ModelError"] * 4
    assert (await bench.runs.view(id)).tokens == 1100


@pytest.mark.parametrize("tokens", [0, 10**19])
async def test_a_call_of_unknown_usage_pays_its_whole_reservation(bench, model, tokens):
    await bench.publish(agent("a"), profile(model.url, model=SHORT))
    model.script = [reply("Hi \ud800", prompt_tokens=tokens, completion_tokens=0)]
    id = await bench.submit()
    assert (await bench.perform(complete(await bench.take(), "é" * 500))).value["message"]["parts"][0][
        "text"
    ] == "Hi \ufffd"
    assert model.requests[0]["max_tokens"] == 1000
    assert 2100 < (await bench.runs.view(id)).tokens < 2200


@pytest.mark.parametrize("limited", [agent("a", budget={"usd": 100}), policy(limits={"usdPerDay": 100})])
async def test_an_unknown_price_is_not_zero(bench, model, limited):
    model.script = lambda request: "Hi"
    known = profile(model.url, "gpt-4o-mini")
    free = profile(model.url, "free", cost={"inputPerMillion": 0, "outputPerMillion": 0})
    await bench.publish(limited, *([] if limited["kind"] == "Agent" else [agent("a")]), profile(model.url), known, free)
    id = await bench.submit()
    lease = await bench.take()
    error = (await bench.perform(complete(lease, profile="scripted"))).error
    assert (error.reason, "Give its CapabilityProfile a `cost`" in error.message) == ("PriceUnknown", True)
    assert model.requests == []
    for key, name in (("1", "free"), ("2", "gpt-4o-mini")):
        assert (await bench.perform(complete(lease, key=key, profile=name))).error is None
        assert ((await bench.runs.view(id)).usd > 0) == (name != "free")


async def test_a_namespace_has_a_daily_budget_over_all_its_runs(bench, model):
    generous = policy(name="generous", limits={"tokensPerDay": 10**6})
    await bench.publish(agent("a"), profile(model.url, model=SHORT), policy(limits={"tokensPerDay": 2500}), generous)
    model.script = lambda request: full()
    errors = []
    for _ in range(3):
        await bench.submit()
        errors.append((await bench.perform(complete(await bench.take()))).error)
    assert errors[:2] == [None, None]
    assert "300 is left. Raise `limits.tokensPerDay`" in errors[2].message


async def test_a_namespace_has_a_rate_and_a_repeat_does_not_count(bench):
    await bench.publish(agent("a"), policy(limits={"runsPerMinute": 2}))
    for id in ("one", "one", "two", "one"):
        await bench.submit(id=id)
    with pytest.raises(HiveletError, match=r"RateLimited: .* Try again in \d+ s"):
        await bench.submit(id="three")
    assert sorted(await bench.runs.unfinished()) == ["one", "two"]


async def test_a_model_that_calls_a_tool_for_ever_stops_with_what_it_has(start, model, crm):
    model.script = lambda request: calls("crm__fetch")
    async with start(agent("a", tools=["crm/fetch"], mcpServers=[crm.spec()]), profile(model.url)) as hive:
        run = await hive.run("a", {"text": "Go."})
    assert (run.error.reason, run.result, len(crm.calls)) == ("TurnLimit", crm.page, 100)


async def test_two_agents_that_delegate_to_each_other_stop_with_what_they_have(start, model):
    def script(request):
        return AssistantMessage(calls(request["tools"][0]["function"]["name"], text="Yours."), content="Passing it on.")

    model.script = script
    code = """
    @agent.task
    async def main(ctx):
        return await ctx.call(os.environ["OTHER"])
    """
    coded = [agent(own, code, agents=[other], env=[{"name": "OTHER", "value": other}]) for own, other in ("xy", "yx")]
    short = {"turns": 8}
    async with start(
        agent("a", agents=["b"], budget={"tasks": 4, **short}),
        agent("b", agents=["a"], budget=short),
        *coded,
        profile(model.url),
    ) as hive:
        run = await hive.run("x")
        assert (run.error.reason, len(run.tasks)) == ("BudgetExceeded", RUN_DEPTH + 1)
        run = await hive.run("a", {"text": "Go."})
        assert (run.error.reason, run.result, len(run.tasks)) == ("TurnLimit", "Passing it on.", 5)
        assert "BudgetExceeded" in run.error.message


@pytest.mark.parametrize("seed", range(12))
async def test_no_random_tree_gains_a_right_or_passes_a_budget(bench, model, seed):
    """Every task tries every kind of effect at once. The model's own count is the judge of what was spent."""
    chance = random.Random(seed)
    names, tools = list("abcd"), ["read_file", "write_file", "list_files"]
    ranges = {"tokens": (2000, 9000), "usd": (2, 9), "tasks": (3, 25), "depth": (2, 5), "seconds": (100, 900)}
    specs = {
        name: {
            "agents": chance.sample(names, 3),
            "tools": chance.sample(tools, chance.randint(0, 2)),
            "budget": {what: chance.randint(*span) for what, span in ranges.items() if chance.random() < 0.6},
        }
        for name in names
    }
    specs["a"]["budget"] |= {"tasks": 25, "tokens": chance.randint(5000, 15000)}
    await bench.publish(*(agent(name, **specs[name]) for name in names), profile(model.url, model=SHORT, cost=PRICED))
    spent, tree, at_work, given = {}, {}, {name: asyncio.Lock() for name in names}, {}

    async def script(request):
        await asyncio.sleep(0)
        if chance.random() < 0.2:
            return web.json_response({"error": {"message": "No."}}, status=400)
        used, path = chance.randint(0, request["max_tokens"]), request["messages"][0]["content"]
        spent[path] = spent.get(path, 0) + 50 + used
        return reply("Hi", prompt_tokens=50, completion_tokens=used)

    model.script = script

    async def act(path, name, lease):
        tree[path] = name
        given[path] = (await bench.engine.tasks.snapshot(bench.worker(name), lease)).seconds_left
        for tool in tools:
            error = (await bench.perform(permit(lease, tool, key=f"8.{tools.index(tool)}"), name)).error
            assert (error is None) == (tool in specs[name]["tools"])

        async def delegate(key, target):
            async with at_work[target]:
                if refused := await bench.perform(call(lease, target, key=key), name):
                    assert (refused.error.reason == "Denied") == (target not in specs[name]["agents"])
                    return
                child = await bench.take(target)
            assert target in specs[name]["agents"]
            await act(path + key, target, child)

        asked = [bench.perform(complete(lease, path, key=f"9.{index}"), name) for index in range(2)]
        await asyncio.gather(*asked, *(delegate(key, chance.choice(names)) for key in "012"))

    id = await bench.submit()
    await act("r", "a", await bench.take())
    for path, name in tree.items():
        budget, below = specs[name]["budget"], [other for other in tree if other.startswith(path)]
        tokens = sum(spent.get(other, 0) for other in below)
        used = {"tokens": tokens, "usd": tokens / 1000, "tasks": len(below) - 1}
        used |= {"depth": max(map(len, below)) - len(path), "seconds": max(given[other] for other in below)}
        assert all(used[what] <= most for what, most in budget.items()), (path, used, budget)
    assert (await bench.runs.view(id)).tokens == sum(spent.values()) > 0
