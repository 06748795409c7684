"""A2A over time: turns, lists, tokens, pushes, and more than one gateway."""

import asyncio
import json
import tempfile
from contextlib import aclosing
from pathlib import Path

import httpx
import psutil
import pytest
from a2a.helpers import new_data_part
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from aiohttp import web
from google.protobuf.json_format import MessageToDict

from hivelet import HiveletError, limits
from hivelet.resources.pools import WorkerPool
from hivelet.testing.model import chunk
from tests.support.a2a import CODE, client_of, connected, request, send
from tests.support.local_mode import BOSS, zombies_of
from tests.support.manifests import ECHO, agent, profile, resource, swarm
from tests.support.separate_processes import TOKEN, separate_processes
from tests.support.waiting import until

ASKS = """
@agent.task
async def main(ctx):
    name = await ctx.ask("Your name?")
    details = await ctx.ask("And your details?")
    return {"name": name, "details": details, "cv": (ctx.files / "inputs/cv.txt").read_text()}

@agent.task
async def shout(ctx, text: str):
    "Says it louder."
    return text.upper()
"""


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_a_talk_of_several_turns_in_each_binding_and_version(start, binding, version):
    async with start(agent("a", ASKS)) as hive, client_of(hive, interface=(binding, version)) as client:
        task = await send(client, "Hello")
        assert (task.status.state, task.status.message.parts[0].text) == (a2a.TASK_STATE_INPUT_REQUIRED, "Your name?")
        for _ in range(2):
            task = await send(client, "Ada", id="once", task_id=task.id)
            assert task.status.message.parts[0].text == "And your details?"
        task = await send(client, new_data_part({"age": 36}), a2a.Part(raw=b"CV", filename="cv.txt"), task_id=task.id)
        assert MessageToDict(task.artifacts[0].parts[0].data) == {"name": "Ada", "details": {"age": 36}, "cv": "CV"}
        history = (await client.get_task(a2a.GetTaskRequest(id=task.id, history_length=4))).history
        assert [message.parts[0].text for message in history] == ["Your name?", "Ada", "And your details?", ""]
        assert (await send(client, "hi", metadata={"task": "shout"})).artifacts[0].parts[0].text == "HI"


@pytest.mark.parametrize("differs", ["file", "question"])
async def test_an_answer_with_a_used_id_is_a_repeat_only_if_all_of_it_is_the_same(start, differs):
    async with start(agent("a", ASKS)) as hive, client_of(hive) as client:

        async def answered(task, content):
            named = {"question": task.status.message.metadata["question"]} if differs == "question" else {}
            file = a2a.Part(raw=content.encode(), filename="cv.txt")
            return await send(client, "Here.", file, id="1", task_id=task.id, metadata=named)

        first = await send(client, "Hello")
        for _ in range(2):
            second = await answered(first, "one")
            assert second.status.message.parts[0].text == "And your details?"
        done = await answered(second, content := "two" if differs == "file" else "one")
        result = MessageToDict(done.artifacts[0].parts[0].data)
        assert (done.status.state, result["cv"]) == (a2a.TASK_STATE_COMPLETED, content)


async def test_only_its_caller_answers_a_question_and_sees_a_list_in_pages(start):
    async with start(agent("a", ASKS)) as hive, client_of(hive) as client:
        waiting = await send(client, "Hello", context_id="talk")
        await hive.reaches(waiting.id, "a", "parked")
        done = [(await send(client, str(n), metadata={"task": "shout"})).id for n in range(5)]
        async with hive.client(hive.started.tokens.keyring.issue_person_token(BOSS)) as other:
            await other.call("a", "theirs", task="shout")
            with pytest.raises(HiveletError, match="Denied: This question is for the run's caller"):
                await other.answer(await other.get("a", waiting.id), "Mallory")

        async def listed(**filters):
            ids, token = [], ""
            while True:
                page = await client.list_tasks(a2a.ListTasksRequest(page_size=2, page_token=token, **filters))
                ids += [task.id for task in page.tasks]
                if not (token := page.next_page_token):
                    assert page.total_size == len(ids)
                    return ids

        assert set(await listed()) == {waiting.id, *done}
        assert await listed(status=a2a.TASK_STATE_COMPLETED) == done[::-1]
        assert await listed(context_id="talk") == await listed(status=a2a.TASK_STATE_INPUT_REQUIRED) == [waiting.id]
        with pytest.raises(errors.InvalidParamsError):
            await client.list_tasks(a2a.ListTasksRequest(page_token="x"))


async def test_tokens_stream_before_the_model_is_done_and_a_late_subscriber_catches_up(start, model):
    heard = asyncio.Event()

    async def script(request):
        await (stream := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(model.request)
        await stream.write(chunk({"content": "Hello"}))
        await heard.wait()
        await stream.write(chunk({"content": " there"}, "stop") + b"data: [DONE]\n\n")
        return stream

    model.script = script
    documents = [resource("Swarm", "team", agents=["a"]), agent("a"), profile(model.url)]
    async with start(*documents) as hive, client_of(hive, "team", streaming=True) as client:
        pieces = []
        async for event in client.send_message(request("Hi")):
            if (update := event.artifact_update).artifact.parts:
                pieces.append((update.artifact.name, update.append, update.artifact.parts[0].text))
                if not heard.is_set():
                    async with aclosing(client.subscribe(a2a.SubscribeToTaskRequest(id=update.task_id))) as late:
                        assert (await anext(late)).task.artifacts[0].parts[0].text == "Hello"
                    heard.set()
        assert pieces == [("draft", False, "Hello"), ("draft", True, " there"), ("result", False, "Hello there")]
        assert (await hive.view(event.status_update.task_id)).tokens > 4096, "With no usage, all of the reservation."


async def test_a_stream_that_breaks_off_is_no_answer(start, model):
    model.script = [web.Response(body=chunk({"content": "Half"}), content_type="text/event-stream"), "Whole."]
    async with start(agent("a"), profile(model.url)) as hive, hive.client() as client:
        assert [update async for update in client.stream("a", "Hi")][-1].result == "Whole."


async def test_pushes_are_sent_until_they_arrive_with_the_callers_credentials(start, listener):
    listener.reply = lambda request: web.Response(status=503 if len(listener.requests) == 1 else 200)
    config = a2a.TaskPushNotificationConfig(url=f"{listener.url}/hook", token="mine", id="one")
    config.authentication.CopyFrom(a2a.AuthenticationInfo(scheme="Bearer", credentials="dummy"))
    async with start(agent("a", CODE)) as hive, client_of(hive, polling=True) as client:
        sent = request("wait")
        sent.configuration.task_push_notification_config.CopyFrom(config)
        (reply,) = [each async for each in client.send_message(sent)]
        await until(lambda: len(listener.requests) == 2)
        hive.open("go")
        _, headers, body = (await until(lambda: listener.requests[2:]))[0]
        task = json.loads(body)["task"]
        assert (task["id"], task["artifacts"][0]["parts"]) == (reply.task.id, [{"text": "wait"}])
        assert (headers["Authorization"], headers["X-A2A-Notification-Token"]) == ("Bearer dummy", "mine")

        named = a2a.ListTaskPushNotificationConfigsRequest(task_id=reply.task.id)
        assert [each.id for each in (await client.list_task_push_notification_configs(named)).configs] == ["one"]
        async with connected(
            f"{hive.started.url}/a2a/default/a", hive.started.tokens.keyring.issue_person_token(BOSS)
        ) as other:
            with pytest.raises(errors.TaskNotFoundError):
                await other.list_task_push_notification_configs(named)
        for wrong in ({"url": "ftp://127.0.0.1"}, {"url": listener.url, "token": "a\r\nb: c"}):
            with pytest.raises(errors.InvalidParamsError):
                await client.create_task_push_notification_config(
                    a2a.TaskPushNotificationConfig(task_id=task["id"], **wrong)
                )


async def test_malformed_and_oversized_requests_get_the_protocols_codes(start):
    def call(method="SendMessage", **params):
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def nested(depth):
        data = json.loads('{"a":' * depth + "1" + "}" * depth)
        return call(message={"messageId": "1", "role": "ROLE_USER", "parts": [{"data": data}]})

    async with start(agent("a", ECHO)) as hive:
        headers = {"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": "1.0"}
        async with httpx.AsyncClient(headers=headers, base_url=f"{hive.started.url}/a2a/default/a") as http:
            for body, code in (
                ("{", -32700),
                ("[" * 100_000, -32700),
                ("[]", -32600),
                ('{"jsonrpc": "1.0", "id": 1, "method": "GetTask"}', -32600),
                (call("Dance"), -32601),
                (call(message=5), -32602),
                (call(), -32602),
                (nested(limits.VALUE_NESTING + 1), -32602),
                (call("GetTask", id="none"), -32001),
            ):
                assert (await http.post("", content=body)).json()["error"]["code"] == code, body[:80]
            assert "task" in (await http.post("", content=nested(limits.VALUE_NESTING - 1))).json()["result"]
            old = (await http.get("/.well-known/agent.json")).json()
            assert (old["protocolVersion"], old["url"]) == ("0.3", f"{hive.started.url}/a2a/default/a")
        reader, writer = await asyncio.open_connection(*hive.started.url.removeprefix("http://").split(":"))
        lines = ["POST /a2a/default/a HTTP/1.1", "Host: x", f"Content-Length: {limits.REQUEST_BYTES + 1}"]
        writer.write("\r\n".join([*lines, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode())
        assert b" 413 " in await reader.readline()
        writer.close()


async def test_a_dropped_stream_leaves_the_task_to_complete(start):
    async with start(agent("a", CODE)) as hive:
        async with client_of(hive, streaming=True) as client, aclosing(client.send_message(request("wait"))) as events:
            id = (await anext(events)).task.id
            await hive.noted("started")
        hive.open("go")
        assert (await hive.result(id)).result == "wait"


async def test_a_task_begun_on_one_gateway_is_read_followed_and_canceled_on_another(model):
    hung_up = asyncio.Event()

    async def script(request):
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    model.script = script
    own = {"id": "own", "instruction": "Go."}
    caller = f"@agent.task\nasync def main(ctx):\n    await ctx.call('team', plan=[{own}])"
    with tempfile.TemporaryDirectory() as scratch:
        async with separate_processes(
            Path(scratch), agent("a", caller, agents=["team"]), swarm(), profile(model.url)
        ) as hive:
            await hive.start_gateway("b")
            async with (
                connected(f"{hive.url('a')}/a2a/default/a", TOKEN, polling=True) as first,
                connected(f"{hive.url('b')}/a2a/default/a", TOKEN, streaming=True) as second,
            ):
                id = (await send(first, "Go.")).id
                await until(lambda: model.requests)
                assert (await second.get_task(a2a.GetTaskRequest(id=id))).status.state == a2a.TASK_STATE_WORKING
                async for event in second.subscribe(a2a.SubscribeToTaskRequest(id=id)):
                    if event.HasField("task"):
                        await second.cancel_task(a2a.CancelTaskRequest(id=id))
                assert event.status_update.status == (await first.get_task(a2a.GetTaskRequest(id=id))).status
            await hung_up.wait()
            builder = psutil.Process(hive.supervisor.children["default", WorkerPool.parse("team/builder")].pid)
            await until(lambda: zombies_of(builder) == [])


async def test_the_deepest_value_comes_back(start):
    value = 1
    for _ in range(limits.VALUE_NESTING):
        value = {"in": value}
    async with start(agent("a", ECHO)) as hive, hive.client() as client:
        assert await client.call("a", value) == value
        assert [each async for each in client.stream("a", value)][-1].result == value
