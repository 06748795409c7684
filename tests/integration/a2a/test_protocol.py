"""The gateway's HTTP side, with the official client."""

import httpx
import pytest
from a2a.helpers import new_data_part
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from hivelet import limits
from hivelet.protocol.worker import local_tokens
from hivelet.resources.pools import WorkerPool
from tests.support.a2a import CODE, client_of, request, send
from tests.support.manifests import agent, profile, python, swarm
from tests.support.servers.model import calls


async def test_text_data_and_files_go_in_and_out(start):
    async with start(agent("a", CODE)) as hive, client_of(hive) as client:
        task = await send(client, "Hello", context_id="talk")
        assert (task.status.state, task.context_id) == (a2a.TASK_STATE_COMPLETED, "talk")
        assert task.artifacts[0].parts[0].text == "Hello"
        assert await client.get_task(a2a.GetTaskRequest(id=task.id, history_length=0)) == task

        task = await send(client, new_data_part({"n": 3, "x": 0.5}), a2a.Part(raw=b"\x00\xff", filename="a.png"))
        result, file = (artifact.parts[0] for artifact in task.artifacts)
        # The client's protobuf sends the keys in any order.
        assert MessageToDict(result.data)["repr"] in ("{'n': 3, 'x': 0.5}", "{'x': 0.5, 'n': 3}")
        assert (file.filename, file.raw, file.media_type) == ("a.png", b"\xff\x00", "image/png")

        task = await send(client, a2a.Part(raw=b"x", media_type="image/png"))
        assert [artifact.name for artifact in task.artifacts] == ["file.png"]

        failed = await send(client, "fail")
        assert (failed.status.state, len(failed.artifacts)) == (a2a.TASK_STATE_FAILED, 0)
        assert failed.status.message.parts[0].text == "AgentError: ValueError: no good"

        for part in (a2a.Part(raw=b"x", filename="../x"), new_data_part([1])):
            with pytest.raises(errors.InvalidParamsError):
                await send(client, part)
        with pytest.raises(errors.InvalidParamsError, match="TooLarge"):
            await send(client, "x" * (limits.VALUE_BYTES + 1))


async def test_a_repeated_message_is_the_same_task(start):
    async with start(agent("a", CODE)) as hive, client_of(hive) as client:
        ids = [(await send(client, text, id="m1")).id for text in ("same", "same", "other")]
        assert ids[0] == ids[1] != ids[2]
        assert hive.notes() == ["started"] * 2


async def test_a_stream_brings_progress_before_the_end(start):
    async with start(agent("a", CODE)) as hive, client_of(hive, streaming=True) as client:
        events = []
        async for event in client.send_message(request("wait")):
            events.append(event)
            if [part.text for part in event.status_update.status.message.parts] == ["Halfway."]:
                hive.open("go")
        assert events[0].task.status.state == a2a.TASK_STATE_SUBMITTED
        assert events[-2].artifact_update.artifact.parts[0].text == "wait"
        assert events[-1].status_update.status.state == a2a.TASK_STATE_COMPLETED


async def test_get_subscribe_and_cancel(start):
    async with (
        start(agent("a", CODE), agent("b", CODE)) as hive,
        client_of(hive, polling=True) as client,
        client_of(hive, streaming=True) as watcher,
        client_of(hive, "b") as other,
    ):
        id = (await send(client, "wait")).id
        with pytest.raises(errors.TaskNotFoundError):
            await other.cancel_task(a2a.CancelTaskRequest(id=id))
        async for event in watcher.subscribe(a2a.SubscribeToTaskRequest(id=id)):
            if event.HasField("task"):
                assert (await client.cancel_task(a2a.CancelTaskRequest(id=id))).status.state == a2a.TASK_STATE_CANCELED
        assert event.status_update.status.state == a2a.TASK_STATE_CANCELED
        with pytest.raises(errors.TaskNotCancelableError):
            await other.cancel_task(a2a.CancelTaskRequest(id=(await send(other, "done")).id))
        with pytest.raises(errors.TaskNotFoundError):
            await client.get_task(a2a.GetTaskRequest(id="nothing"))


async def test_a_models_code_is_put_to_the_caller(start, model):
    model.script = ['{"tasks": [{"id": "a", "instruction": "Go.", "tools": ["run_python"]}]}']
    model.script += [calls("run_python", code="print(6 * 7)"), "It is 42."]
    async with start(swarm(), profile(model.url)) as hive, client_of(hive, "team") as client:
        task = await send(client, "Work it out.")
        assert task.status.state == a2a.TASK_STATE_INPUT_REQUIRED
        assert "Tools: run_python\nModels: scripted\nHighest possible cost:" in task.status.message.parts[0].text
        task = await send(client, "yes", task_id=task.id)
        assert "print(6 * 7)" in task.status.message.parts[0].text
        with pytest.raises(errors.InvalidParamsError, match="copy `question`"):
            await send(client, "yes", task_id=task.id)
        with pytest.raises(errors.InvalidParamsError):
            await send(client, "maybe", task_id=task.id, metadata=task.status.message.metadata)
        task = await send(client, "yes", task_id=task.id, metadata=task.status.message.metadata)
        assert task.artifacts[0].parts[0].text == "It is 42."
        assert '"stdout": "42\\n"' in model.heard(-2)


async def test_every_route_wants_its_own_kind_of_token(start):
    skills = [{"id": "greet", "description": "Says hello.", "examples": ["Hi"]}]
    async with start(agent("a", CODE, description="Greets.", skills=skills), swarm()) as hive:
        url, user = hive.started.url, hive.started.tokens.user_token
        worker = hive.started.tokens.for_worker("default", WorkerPool.parse("a"))
        card = "/a2a/default/a/.well-known/agent-card.json"
        async with httpx.AsyncClient(base_url=url) as http:

            async def status(path, token=None, method="GET"):
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                return (await http.request(method, path, headers=headers)).status_code

            assert [await status(card, token) for token in (None, "wrong", worker, user)] == [401, 401, 403, 200]
            assert await status("/a2a/default/a", method="POST") == 401
            assert await status(card.replace("/a/", "/nobody/"), user) == 404
            assert await status("/internal/namespaces", user) == 403
            assert [await status(path) for path in ("/healthz", "/readyz")] == [200, 200]
            found = (await http.get(card, headers={"Authorization": f"Bearer {user}"})).json()
            assert found["supportedInterfaces"][0]["url"] == f"{url}/a2a/default/a"
            assert (found["description"], found["skills"][0]["examples"]) == ("Greets.", ["Hi"])
            await hive.run("team", plan=[python("one", "pass")])
            assert 'hivelet_workers{role="orchestrator"} 1.0' in (await http.get("/metrics")).text

        def link(token):
            return connect(url.replace("http", "ws") + "/link", additional_headers={"Authorization": f"Bearer {token}"})

        for token in (
            user,
            worker.replace(":a", ":team/builder"),
            local_tokens.issue(worker, "default:team/builder:z"),
        ):
            with pytest.raises(InvalidStatus):
                await link(token)
        async with link(worker) as socket:
            await socket.send('{"version": 999, "instance": "x"}')
            with pytest.raises(ConnectionClosed, match="Upgrade the gateway"):
                await socket.recv()
