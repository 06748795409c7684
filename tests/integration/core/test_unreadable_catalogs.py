"""A catalog that another version wrote stops its own namespace alone, until it is published again."""

import json

import httpx
import pytest

from hivelet.base.values import digest
from hivelet.gateway.app.gateway import new_publisher
from tests.support.manifests import agent, policy, within
from tests.support.waiting import until

ECHO = agent("a", "@agent.task\nasync def main(ctx, text: str):\n    note(text)\n    return text")
RULES = policy({"name": "never", "actions": ["tool"], "when": "false", "effect": "deny"})


def in_an_agent(catalog):
    catalog["agents"]["a"]["fromTheFuture"] = "dummy-secret"
    return json.dumps(catalog)


def in_a_policy(catalog):
    catalog["policies"]["red/house"]["denyOnSundays"] = "dummy-secret"
    return json.dumps(catalog)


async def test_the_others_go_on_and_publishing_repairs_it(start, caplog):
    async with (
        start(ECHO, within("red", ECHO), within("red", RULES)) as hive,
        hive.client() as others,
        hive.client(namespace="red") as red,
        httpx.AsyncClient(headers={"Authorization": f"Bearer {hive.started.tokens.user_token}"}) as http,
    ):
        engine, good = hive.started.gateway.engine, await hive.started.gateway.engine.catalogs.get("red")
        database, earlier = engine.database, await red.send("a", "before")
        for spoil in (in_an_agent, in_a_policy, lambda catalog: "not JSON"):
            stored = spoil(json.loads(good.model_dump_json()))
            await database.redis.set(database.key("red", "catalog"), stored)
            await database.redis.hset(f"{database.prefix}:namespaces", "red", f"red {digest(stored)}")
            await database.redis.set(database.key("red", "catalog:version"), f"red {digest(stored)}")

            body = {"model": "red/a", "messages": [{"role": "user", "content": "never"}]}
            refused = await http.post(f"{hive.started.url}/v1/chat/completions", json=body)
            assert (refused.status_code, "cannot read" in refused.text) == (503, True)
            assert await others.call("a", "on") == "on"
            assert [each["id"] for each in (await http.get(f"{hive.started.url}/v1/models")).json()["data"]] == ["a"]
            assert (await http.get(f"{hive.started.url}/readyz")).status_code == 200

            await new_publisher(engine).publish(good)
            assert await red.call("a", "again") == "again"
        assert (await red.get("a", earlier.id)).result == "before"
        assert "never" not in hive.notes()
    assert "cannot read agents.a" in caplog.text
    assert "dummy-secret" not in caplog.text


@pytest.mark.parametrize("spoil", [in_an_agent, lambda catalog: "not JSON"])
async def test_a_new_namespace_inherits_nothing_from_an_unreadable_one(bench, spoil):
    database, id = bench.engine.database, await bench.submit()
    await database.redis.set(database.key("uid-1", "catalog"), spoil(json.loads(bench.catalog.model_dump_json())))
    await bench.publish(agent("a"), tenant="uid-2")
    assert await bench.runs.find(id) is None
    assert [each.id for each in await bench.gateway.administration.archive_store.all()] == ["uid-1"]


async def test_damaged_keys_of_one_namespace_do_not_end_the_gateway(start, caplog):
    async with start(ECHO, within("red", ECHO)) as hive, hive.client() as others:
        database = hive.started.gateway.engine.database
        for name in ("notices", "pushes"):
            await database.redis.set(database.key("red", name), "not a sorted set")
        await until(lambda: "WRONGTYPE" in caplog.text)
        assert await others.call("a", "on") == "on"
