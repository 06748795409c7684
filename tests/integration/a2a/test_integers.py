"""An integer arrives with all its digits, or is refused."""

import json

import httpx
import pytest
from a2a.helpers import new_data_part
from a2a.utils.errors import InvalidParamsError
from aiohttp import web

from hivelet.protocol.operator import RunReport
from hivelet_operator.controllers.runs import mirror
from tests.support.a2a import connected, send
from tests.support.cli import hivelet
from tests.support.manifests import ECHO, agent, policy, resource, rule, write
from tests.support.waiting import until

ID = 1234567890123456789
VALUE = {"id": ID, "more": [-(2**53) - 1, {"data": 2**128 + 1}, 3, 0.5, 6.02e23, True, str(ID), "a\u2028b"]}


def exact(value):
    return json.dumps(value, sort_keys=True) == json.dumps(VALUE, sort_keys=True)


async def test_a_long_integer_goes_through_the_client_and_back(start):
    asker = "@agent.task\nasync def main(ctx):\n    return await ctx.call('a', ctx.input)"
    async with start(agent("a", ECHO), agent("b", asker, agents=["a"])) as hive, hive.client() as client:
        assert await client.call("a", {"id": ID}) == {"id": ID}
        run = await client.send("b", VALUE)
        assert exact(run.result)
        assert exact((await client.get("b", run.id)).result)
        assert exact([each async for each in client.stream("a", VALUE)][-1].result)
        assert await client.call("a", {"large": 1e18}) == {"large": 1e18}


def message(version, part):
    role = "user" if version == "0.3" else "ROLE_USER"
    return {"message": {"messageId": "1", "role": role, "parts": [part]}}


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": ID, "method": method, "params": params}


NEW, OLD = message("1.0", {"data": VALUE}), message("0.3", {"kind": "data", "data": VALUE})
OLD_REST = {"message": {"messageId": "1", "role": "ROLE_USER", "content": [{"data": {"data": VALUE}}]}}
CALLS = [
    ("1.0", "", rpc("SendMessage", NEW)),
    ("1.0", "", rpc("SendStreamingMessage", NEW)),
    ("1.0", "/message:send", NEW),
    ("1.0", "/message:stream", NEW),
    ("0.3", "", rpc("message/send", OLD)),
    ("0.3", "", rpc("message/stream", OLD)),
    ("0.3", "/v1/message:send", OLD_REST | {"configuration": {"blocking": True}}),
    ("0.3", "/v1/message:stream", OLD_REST),
]


def values_in(reply):
    """Each object that is shaped like `VALUE`."""
    found = []
    events = [line[5:] for line in reply.split(b"\n") if line.startswith(b"data:")]
    for text in events or [reply]:
        json.loads(text, object_hook=lambda each: found.append(each) or each)
    return [each for each in found if "more" in each]


async def post(hive, version, path, body):
    headers = {"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": version}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        return (await http.post(f"{hive.started.url}/a2a/default/a{path}", json=body)).content


async def test_a_long_integer_is_exact_in_every_binding_and_version_of_a2a(start):
    async with start(agent("a", ECHO)) as hive:
        for call in CALLS:
            found = values_in(reply := await post(hive, *call))
            assert set(map(exact, found)) == {True}, (call[:2], reply)


@pytest.mark.parametrize(
    ("version", "method", "params", "field"),
    [("1.0", "SendMessage", NEW, "taskPushNotificationConfig"), ("0.3", "message/send", OLD, "pushNotificationConfig")],
)
async def test_a_push_notification_has_every_digit(start, listener, version, method, params, field):
    async with start(agent("a", ECHO)) as hive:
        await post(hive, version, "", rpc(method, params | {"configuration": {field: {"url": listener.url}}}))
        found = await until(lambda: [value for *_, body in listener.requests for value in values_in(body)])
        assert all(map(exact, found))


async def test_an_integer_that_the_senders_library_rounded_is_refused(start):
    async with (
        start(agent("a", ECHO)) as hive,
        connected(f"{hive.started.url}/a2a/default/a", hive.started.tokens.user_token) as client,
    ):
        with pytest.raises(InvalidParamsError, match="may be an integer that its sender rounded"):
            await send(client, new_data_part({"id": ID}))


async def test_an_external_agent_is_sent_no_integer_that_it_may_round_and_its_own_are_exact_or_refused(start, listener):
    interface = {"url": f"{listener.url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    answers = [VALUE, {"id": float(ID)}]

    def reply(request):
        if request.method == "GET":
            return web.json_response({"name": "far", "supportedInterfaces": [interface]})
        return web.json_response({"jsonrpc": "2.0", "id": "1", "result": message("1.0", {"data": answers.pop(0)})})

    listener.reply = reply
    async with start(agent("far", a2a={"url": listener.url})) as hive:
        error = (await hive.run("far", {"id": ID})).error
        assert (error.reason, len(answers)) == ("InvalidInput", 2)
        assert f"The agent `far` may round the integer {ID}" in error.message

        assert exact((await hive.run("far", {"count": 3})).result)
        assert b'{"count":3}' in listener.requests[-1][2]

        error = (await hive.run("far")).error
        assert error.reason == "InvalidOutput"
        assert "may be an integer that its sender rounded" in error.message


async def test_a_long_integer_is_exact_in_events_waits_and_working_memory(start):
    code = """
    @agent.on("order.created")
    async def handle(ctx, event):
        await ctx.memory.set("kept", event.data)
        await ctx.sleep(0.01)
        return await ctx.memory.get("kept")
    """
    async with start(agent("a", code, events={"subscribe": ["order.created"]})) as hive, hive.client() as client:
        runs = await client.publish("order.created", VALUE)
        assert exact((await hive.result(runs["a"])).result)


async def test_a_rule_tells_neighbouring_long_integers_apart_and_refuses_one_that_cel_cannot_hold(start):
    documents = agent("a", ECHO), policy(rule("that-one", "run", when=f"args.id == {ID}"))
    async with start(*documents) as hive, hive.client() as client:
        assert (await client.send("a", {"id": ID + 1})).result == {"id": ID + 1}
        assert "that-one" in (await client.send("a", {"id": ID})).error.message
        assert "out of range" in (await client.send("a", {"id": 2**64 + ID})).error.message


async def test_the_command_line_prints_a_long_integer_and_any_language_as_they_are(tmp_path):
    file = write(tmp_path, agent("a", ECHO), resource("Run", "r", agent="a", input={"id": ID, "city": "Київ"}))
    done = await hivelet("run", file, "--json", cwd=tmp_path)
    assert f'"id": {ID}' in done.out
    assert '"city": "Київ"' in done.out


def test_a_runs_status_has_as_text_a_result_that_the_api_server_would_round():
    rest = {"error": None, "tasks": [], "usage": {"tokens": 0, "usd": 0}, "files": {}, "questions": []}

    def status(result):
        fields = mirror(RunReport(id="r", state="completed", result=result, **rest))[1]
        return fields["result"], fields.get("truncated")

    assert status({"id": ID}) == ({"id": ID}, None)
    assert status({"id": 2**63}) == ('{"id": 9223372036854775808}', True)
