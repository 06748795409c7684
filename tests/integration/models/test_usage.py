"""The ledger of spend, which `hivelet usage` and the caps read."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest
from aiohttp import web

from hivelet.gateway.features.models.checks import refused_profiles
from hivelet.gateway.features.usage.reports import UsageQuery
from hivelet.guardian.grants import CallerInfo
from hivelet.local.project import PLATFORM
from tests.support.cli import hivelet
from tests.support.engine import complete
from tests.support.manifests import agent, policy, profile, within
from tests.support.servers.model import reply
from tests.support.waiting import until

COST = {"inputPerMillion": 1_000, "outputPerMillion": 2_000}
SHORT = {"parameters": {"max_tokens": 100}}


def priced(model, name="scripted", **spec):
    model.script = lambda request: reply("Hello", prompt_tokens=10, completion_tokens=100)
    return profile(model.url, name, SHORT, cost=COST, **spec)


def usage(hive, *flags):
    return hivelet("usage", *flags, "--url", hive.started.url, env={"HIVELET_TOKEN": hive.started.tokens.owner_token})


async def groups(hive, by, *flags):
    lines = map(json.loads, (await usage(hive, "--json", "--by", by, *flags)).out.splitlines())
    return [(*(each[name] for name in by.split(",")), each["calls"], each["tokens"], each["usd"]) for each in lines]


async def total(bench):
    return (await bench.gateway.usage.of_all_namespaces(UsageQuery(by=[]))).total


async def test_usage_adds_up_by_agent_model_user_day_and_namespace(start, model):
    profiles = [within(PLATFORM, priced(model, name, sharedWith={})) for name in ("small", "large")]
    agents = [agent("a", model={"profile": "small"}), agent("b", model={"profile": "large"})]
    async with start(*profiles, *agents, within("lab", agents[0])) as hive:
        for to, name in (("a", "ann"), ("a", "ann"), ("b", "ann"), ("b", 'bo, "the" é')):
            await hive.run(to, {"text": "Hi"}, by=CallerInfo(name=name))
        async with hive.client(namespace="lab") as client:
            await client.call("a", "Hi")

        assert await groups(hive, "agent,model") == [("a", "small", 2, 220, 0.42), ("b", "large", 2, 220, 0.42)]
        assert await groups(hive, "user") == [("ann", 3, 330, 0.63), ('bo, "the" é', 1, 110, 0.21)]
        assert await groups(hive, "day") == [(str(datetime.now(UTC).date()), 4, 440, 0.84)]
        assert await groups(hive, "namespace", "-A") == [("default", 4, 440, 0.84), ("lab", 1, 110, 0.21)]
        assert await groups(hive, "day", "--since", "2999-01-01") == []
        assert (await usage(hive)).out.splitlines()[-1].split() == ["Total", "4", "440", "$0.84"]
        assert "Did you mean `model`?" in (await usage(hive, "--by", "modle")).err
        async with httpx.AsyncClient() as http:
            metrics = (await http.get(f"{hive.started.url}/metrics")).text
        assert 'hivelet_model_tokens_total{model="small",namespace="lab"}' in metrics
    assert len(model.requests) == 5


async def test_a_team_cannot_lift_the_platforms_cap_on_a_month(start, model):
    caps = [within(PLATFORM, policy(limits={"usdPerMonth": 0.5})), policy(limits={"usdPerMonth": 1_000})]
    async with start(priced(model), agent("a"), *caps) as hive:
        runs = [await hive.run("a", {"text": "Hi"}) for _ in range(4)]
        assert [run.error and run.error.reason for run in runs][-1] == "BudgetExceeded"
        assert f"`limits.usdPerMonth` of the GuardianPolicy `{PLATFORM}/" in runs[-1].error.message
        spent = 0.21 * len(model.requests)
        assert 0 < spent <= 0.5
        for flags in ([], ["-A"]):
            said = (await usage(hive, *flags)).err
            assert f"`default` has used ${spent:.2f} of its `usdPerMonth`, which is $0.50" in said
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {hive.started.tokens.user_token}"}) as http:
            chat = {"model": "a", "messages": [{"role": "user", "content": "Hi"}]}
            refused = await http.post(f"{hive.started.url}/v1/chat/completions", json=chat)
        assert (refused.status_code, refused.headers["x-should-retry"]) == (429, "false")


async def test_the_profiles_whose_every_call_would_be_refused_are_known_beforehand(bench, model):
    async def refused(*documents):
        await bench.publish(priced(model), profile(model.url, "unpriced"), *documents)
        catalogs, gateway = bench.engine.catalogs, bench.gateway
        catalog = await catalogs.get("default")
        found = await refused_profiles(catalog, catalogs.policy(catalog), gateway.models, gateway.egress)
        return {name: each.reason for name, each in found.items()}

    assert await refused(policy(limits={"tokensPerDay": 5})) == {}
    assert await refused(policy(limits={"usdPerMonth": 0})) == {"unpriced": "PriceUnknown"}


async def test_the_ledger_outlives_its_runs_and_its_namespace_by_13_months(bench, ask, model):
    await ask.use(priced(model))
    await ask()

    async def expired():
        return not any(key.startswith("task:") for key in await bench.keys())

    await until(expired)
    await bench.publish(agent("a"), tenant="uid-2")
    await replace(bench.gateway.administration, by="ada").purge("default", "uid-1")
    redis, prefix = bench.engine.database.redis, bench.engine.database.key("uid-1")

    async def purged():
        return all(b":spend:" in key for key in await redis.keys(f"{prefix}*"))

    await until(purged)
    assert ((found := await total(bench)).calls, found.tokens, found.usd) == (1, 110, 0.21)
    assert min([await redis.ttl(key) for key in await redis.keys(f"{prefix}*")]) > 397 * 86_400


@pytest.mark.parametrize("status", [400, 401])
async def test_a_call_that_the_provider_refuses_is_not_in_the_ledger(bench, ask, model, status):
    await ask.use(priced(model))
    model.script = lambda request: web.json_response({"error": {"message": "No."}}, status=status)
    assert (await ask()).error
    assert set((await total(bench)).model_dump().values()) == {0}


async def test_a_call_that_was_never_answered_is_counted_apart(bench, ask, model):
    await ask.use(priced(model))
    model.script = lambda request: asyncio.sleep(60)
    id = await bench.submit()
    calling = asyncio.create_task(bench.perform(complete(await bench.take())))
    await until(lambda: model.requests)
    await bench.runs.cancel(id, "ada")

    async def counted():
        return (found := await total(bench)).unconfirmed_calls and found

    found = await until(counted)
    assert (found.calls, found.tokens, found.unconfirmed_calls, found.unconfirmed_tokens > 100) == (0, 0, 1, True)
    await asyncio.gather(calling, return_exceptions=True)
