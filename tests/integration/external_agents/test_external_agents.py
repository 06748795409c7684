"""An agent on plain a2a-sdk, behind the guardian."""

import aiohttp.web
import pytest
from typer.testing import CliRunner

from hivelet.cli.app import app
from hivelet.gateway.core import timers
from tests.support.manifests import agent, native, policy, resource, rule, write
from tests.support.servers.external_agent import external_agent
from tests.support.waiting import until


async def test_it_is_a_swarms_member_with_files_questions_and_taint(start):
    reader = """
    @agent.task
    async def main(ctx):
        await ctx.call("shouter", "hi")
        await ctx.tool("list_files")
    """
    async with external_agent() as plain:
        documents = [
            agent("shouter", image="any", a2a={"port": plain.port, "untrusted": True}),
            resource("Swarm", "team", agents=["shouter"]),
            agent("reader", reader, agents=["shouter"], tools=["list_files"]),
            policy(rule("tainted", "tool", when="run.tainted"), rule("rude", "call", when='text == "rude"')),
        ]
        async with start(*documents) as hive:
            run = await hive.run("team", {"text": "hello"}, files={"a.bin": b"abc"})
            assert (run.result, await hive.files(run.id)) == ("HELLO!", {"a.bin": b"cba"})
            assert "hivelet-signature" in plain.heard[0].call_context.state["headers"]
            assert (await hive.run("team", {"text": "rude"})).error.reason == "Denied"
            assert len(plain.heard) == 1
            assert "house/tainted" in (await hive.run("reader")).error.message

            id = await hive.submit("team")
            assert (await hive.question(id)).text == "What shall I shout?"
            await hive.reaches(id, "shouter", "parked")
            assert (await hive.reply(id, " ")).state == "input-required"
            assert (await hive.reply(id, "late")).result == "LATE!"
            assert len({context.task_id for context in plain.heard[-3:]}) == 1


async def test_its_task_outlives_a_lost_lease_and_hears_of_a_cancel_and_no_secret_comes_back(start):
    async with external_agent() as plain:
        header = {"name": "X-Key", "secret": {"name": "keys", "key": "a"}}
        own = agent("a", a2a={"url": f"http://127.0.0.1:{plain.port}", "headers": [header]})
        async with start(own, native("Secret", "keys", stringData={"a": "dummy-123"})) as hive:
            assert (
                await hive.run("a", {"text": "fail"})
            ).error.message == "The task of `a` is failed. Bad key [redacted]."
            one, two = [await hive.submit("a", {"text": "slow"}) for _ in range(2)]

            async def warm():
                return all([(await hive.view(id)).tasks[0].progress == "Warming up." for id in (one, two)])

            await until(warm)
            await hive.runs.cancel(one, "tester")
            await until(lambda: plain.canceled)
            database = hive.started.gateway.engine.database
            await database.redis.zadd(database.key("default", "leases"), {two: 0})

            async def taken_again():
                await timers.tick(hive.started.gateway.engine, "default")
                return await database.redis.hget(database.key("default", f"task:{two}"), "fence") == b"2"

            await until(taken_again)
            plain.go.set()
            assert ((await hive.result(two)).result, len(plain.heard), len(plain.canceled)) == ("SLOW!", 3, 1)


async def test_a_server_that_is_no_agent_is_named(start, listener):
    listener.reply = lambda request: aiohttp.web.Response(status=404)
    async with start(agent("a", a2a={"url": listener.url})) as hive:
        error = (await hive.run("a", {"text": "Hi"})).error
    assert (error.reason, "The agent `a` does not answer" in error.message) == ("Unavailable", True)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"a2a": {"port": 80}}, "`a2a.port` needs `image`"),
        ({"a2a": {"url": "http://a"}, "tools": ["read_file"]}, "spec.tools: This does nothing for an `a2a` agent."),
        ({"a2a": {"url": "http://a"}, "code": {"module": "a:b"}}, "`a2a` does not go with `code`."),
    ],
)
def test_a_field_that_would_do_nothing_is_refused(tmp_path, spec, message):
    assert message in CliRunner().invoke(app, ["validate", str(write(tmp_path, resource("Agent", "a", **spec)))]).stderr


async def test_it_gets_its_own_context_back_in_each_conversation(start):
    async with external_agent() as plain, start(agent("a", a2a={"url": f"http://127.0.0.1:{plain.port}"})) as hive:
        async with hive.client() as client:
            one, other = await client.start_session("a"), await client.start_session("a")
            for session in (one, other, one):
                assert await client.call("a", "hi", session=session) == "HI!"
        first, second, third = (context.context_id for context in plain.heard)
        assert second != first == third != one.context_id
