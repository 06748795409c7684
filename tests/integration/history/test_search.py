"""Searching runs and the audit log."""

import asyncio
import json
from datetime import UTC, datetime

from tests.support.console_api import Api
from tests.support.manifests import agent, policy, rule
from tests.support.waiting import until

FRONT = """
@agent.tool()
def pay() -> str:
    return "Paid."

@agent.task
async def main(ctx, text: str):
    if "fail" in text:
        raise ValueError("The Ledger is locked")
    if "pay" in text:
        return await ctx.tool(pay)
    return await ctx.call("back", "Hi") if "delegate" in text else "A plain answer"
"""
AGENTS = agent("front", FRONT, agents=["back"]), agent("back", "@agent.task\ndef main():\n    return 'Quokka'")
ASKS = policy(rule("asks", "tool", "ask"), rule("never", "run", when="text == 'forbidden'"))


async def test_runs_are_found_by_text_id_caller_time_state_and_any_agent(start):
    async with start(*AGENTS, ASKS) as hive:
        api, ann, long = Api(hive), Api(hive, "oidc:Ann", "call"), f"Long {'word ' * 40}Zebra"
        first = await api.run("front", "Größe \x01o \x03back\x03 of 100% [a-z]*")
        await ann.run("front", "please delegate")
        middle = datetime.now(UTC).isoformat()
        for text in ("fail now", "pay now", long):
            await api.run("front", text)
        odd, title = first["title"], long[:120]
        for wanted, titles in (
            ({}, [title, "pay now", "fail now", "please delegate", odd]),
            ({"q": "GRÖSSE"}, [odd]),
            ({"q": "100% [a-z]*"}, [odd]),
            ({"q": "now fail"}, ["fail now"]),
            ({"q": "ledger"}, ["fail now"]),
            ({"q": "quokka"}, ["please delegate"]),
            ({"q": "zebra"}, [title]),
            ({"q": first["id"][:7]}, [odd]),
            ({"q": first["id"][3:20]}, []),
            ({"q": str(int(first["created"]))[:8]}, []),
            ({"q": f"{first['id'][:7]} of"}, [odd]),
            ({"agent": "back"}, ["please delegate"]),
            ({"to": "back"}, []),
            ({"caller": "oidc:ann"}, ["please delegate"]),
            ({"until": middle}, ["please delegate", odd]),
            ({"since": middle, "q": "now"}, ["pay now", "fail now"]),
            ({"state": "input-required"}, ["pay now"]),
            ({"state": "working"}, []),
            ({"state": "failed"}, ["fail now"]),
        ):
            assert await api.found(**wanted) == titles, wanted
        listed = await api.cli(
            "runs", "list", "--search", "delegate", "--agent", "back", "--since", "2020-01-01", "--json"
        )
        assert listed.run["caller"] == "oidc:Ann"
        assert "since" in (await api.send("GET", "/runs", since="yesterday")).json()["message"]

        assert await ann.found() == ["please delegate"]
        assert await Api(hive, "oidc:ann", "call").found() == await Api(hive, "eve", "read:back").found() == []
        approver = Api(hive, "bob", "approve")
        assert (await approver.found(q="long"), await approver.found(q="zebra")) == ([title], [])


async def test_pages_cross_blocks_and_an_expired_runs_text_leaves_the_index(start, configure):
    configure(retention_seconds=15)
    async with start(*AGENTS, ASKS) as hive:
        api, database = Api(hive), hive.started.gateway.engine.database
        waiting = await api.run("front", "pay later")
        for first in range(0, 300, 20):
            await asyncio.gather(
                *(hive.run("back", {"text": f"Number {n} {'x' * 480}"}) for n in range(first, first + 20))
            )
        assert await database.redis.zcard(database.key("default", "search:blocks")) > 2
        found, before = [], {}
        while before is not None:
            page = await api.get("/runs", q="number", limit=70, **before)
            found, before = found + page["runs"], page["next"] and {"before": page["next"]}
        assert len(found) == len({each["id"] for each in found}) == 300
        assert found == sorted(found, key=lambda each: -each["created"])

        async def only_one_is_left():
            counts = [await database.redis.zcard(database.key("default", name)) for name in ("started", "search:stale")]
            return counts == [1, 0]

        await until(only_one_is_left, every=0.5)
        (block,) = await database.redis.zrange(database.key("default", "search:blocks"), 0, -1)
        stored = await database.redis.get(database.key("default", f"search:{block.decode()}"))
        assert (b"number" in stored, len(await database.redis.keys("*:search:[0-9]*"))) == (False, 1)
        await hive.answer(await hive.question(waiting["id"]))
        await hive.result(waiting["id"])
        assert await api.found(q="paid", state="completed") == ["pay later"]


async def test_the_audit_log_is_filtered_by_the_gateway_and_deny_has_what_people_denied(start):
    async with start(*AGENTS, ASKS) as hive:
        api = Api(hive)
        denied, canceled = await Api(hive, "ann", "call").run("front", "pay one"), await api.run("front", "pay two")
        await api.run("front", "forbidden")
        await hive.answer(await hive.question(denied["id"]), yes=False)
        await api.post("/cancel", {"runs": [canceled["id"]], "to": None})
        middle = datetime.now(UTC).isoformat()
        await asyncio.sleep(0.002)  # A record's time is in whole milliseconds.
        for _ in range(11):
            await asyncio.gather(*(hive.run("back") for _ in range(20)))

        async def found(**wanted):
            records = map(json.loads, (await api.get("/audit/newest", **wanted))["lines"])
            return [(each["outcome"], each["action"]) for each in records]

        assert await found(outcome="deny") == [("refuse", "tool"), ("deny", "run")]
        assert await found(outcome="cancel") == [("refuse", "cancel")]
        assert await found(q="BOSS pay") == await found(outcome="refuse") == [("refuse", "tool")]
        assert (
            await found(caller="ann")
            == await found(q=denied["id"][:8])
            == [("refuse", "tool"), ("ask", "tool"), ("allow", "run")]
        )
        assert (len(await found(until=middle)), await found(since=middle, agent="front")) == (7, [])
        assert await found(until="2020-01-01T00:00:00Z") == []
        shown = (await api.cli("audit", "--agent", "front")).out
        assert ("refuse" in shown, "cancel   local  front  run" in shown) == (False, True)
        assert len((await api.cli("audit", "--agent", "back")).out.splitlines()) == 220
