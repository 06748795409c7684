"""What a caller, a worker, a schema or a rule can ask of a gateway is bounded before it costs anything."""

import asyncio
import json
import random
import time
import uuid
from base64 import b64decode, b64encode, urlsafe_b64encode
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from hivelet import HiveletError, limits
from hivelet.base.allowance import ExternalReply, MemoryReservation
from hivelet.base.json.split import SplitJson
from hivelet.base.json_size import JsonSize
from hivelet.base.pacing import as_one_step, paced
from hivelet.base.values import as_json, check_json
from hivelet.local.project import USER
from hivelet.protocol.api import LOGIN_PATH
from hivelet.protocol.files import clash
from hivelet.protocol.worker.large_requests import large_request_frames
from hivelet.protocol.worker.link import LINK_PATH, LINK_VERSION, Hello, LinkRequest
from hivelet.protocol.worker.requests import ClaimTasks
from hivelet.resources.pools import WorkerPool
from tests.support.manifests import ECHO, agent
from tests.support.waiting import until

WORKS = """
@agent.task
async def main(ctx):
    return ctx.input

@agent.task
async def copy(ctx):
    (ctx.files / "outputs").mkdir(exist_ok=True)
    for file in (ctx.files / "inputs").iterdir():
        (ctx.files / "outputs" / file.name).write_bytes(file.read_bytes())

@agent.task
async def replayed(ctx):
    rows = await ctx.step(lambda: note("step") or [{"id": n, "é": 2**60} for n in range(50_000)])
    await ctx.ask("Go on?")
    return [len(rows), rows[-1]]

@agent.task
async def many(ctx):
    return sum(len(each["text"]) for each in await asyncio.gather(*(ctx.call("b", "x" * 100_000) for _ in range(6))))
"""


def rows(count):
    return [{"id": 100_000 + n, "name": f"row {n:06}", "sum": 1234.5} for n in range(count)]


def sending(parts, task=""):
    message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "metadata": {"task": task}, "parts": parts}
    return {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}


@asynccontextmanager
async def http_of(hive):
    headers = {"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": "1.0"}
    headers |= {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(hive.started.url, headers=headers) as http:
        yield http


async def status_before_the_end(hive, path, start, token=None):
    """Sends the start of a body, and never its end."""
    reader, writer = await asyncio.open_connection(*hive.started.url.removeprefix("http://").split(":"))
    token = hive.started.tokens.user_token if token is None else token
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nTransfer-Encoding: chunked\r\n\r\n"
    writer.write(b"%b%x\r\n%b\r\n" % (head.encode(), len(start), start))
    try:
        return int((await reader.readline()).split()[1])
    finally:
        writer.transport.abort()


async def test_78000_rows_come_back_whole_and_never_pass_through_protobuf(start, monkeypatch):
    from google.protobuf import json_format

    converted, convert = [], json_format._Parser._ConvertValueMessage
    monkeypatch.setattr(
        json_format._Parser, "_ConvertValueMessage", lambda *given: converted.append(1) or convert(*given)
    )
    data, pushed = {"rows": rows(78_000)}, []
    assert 3.8 < len(json.dumps(data)) / limits.MIB < 4

    async def hook(request):
        pushed.append(json.loads(await request.content.read())["task"])
        return web.Response()

    runner = web.ServerRunner(web.Server(hook))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    asked = sending([{"data": data}])
    asked["params"]["configuration"] = {
        "taskPushNotificationConfig": {"url": f"http://127.0.0.1:{runner.addresses[0][1]}"}
    }
    async with start(agent("a", ECHO)) as hive, http_of(hive) as http:
        task = (await (await http.post("/a2a/default/a", json=asked)).json())["result"]["task"]
        assert task["artifacts"][0]["parts"][0]["data"] == data
        again = await (await http.get(f"/a2a/default/a/tasks/{task['id']}")).json()
        assert again["history"][0]["parts"][0]["data"] == data
        await until(lambda: any("artifacts" in each for each in pushed))
        assert pushed[-1]["artifacts"][0]["parts"][0]["data"] == data
    await runner.cleanup()
    assert len(converted) < 100


async def test_every_route_refuses_too_much_json_before_its_body_has_ended(start):
    many, lists = json.dumps(rows(130_000)).encode(), b"[" + b"[]," * 400_000
    a2a = ["/a2a/default/a", "/a2a/default/a/message:send", "/a2a/default/a/v1/message:send"]
    others = ["/mcp/default", "/api/default/runs", "/api/default/cancel", "/v1/chat/completions", "/events/default"]
    async with start(agent("a", ECHO)) as hive:
        for path in (*a2a, *others, "/sessions/default"):
            assert [await status_before_the_end(hive, path, each) for each in (many, lists)] == [413, 413], path
        assert await status_before_the_end(hive, LOGIN_PATH, b" " * 100_000, token="") == 413
        async with http_of(hive) as http:
            asked = sending([{"text": "Hi"}])
            asked["params"]["unknown"] = list(range(5_000))
            assert "Besides its well-formed parts" in (await (await http.post(a2a[0], json=asked)).json())["message"]
        async with hive.client() as client:
            with pytest.raises(HiveletError, match="TooLarge"):
                await client.call("a", {"text": "x" * 6 * limits.MIB})
        assert (await hive.run("a", {"n": 1})).result == {"n": 1}


def test_a_file_that_is_also_a_folder_is_found_among_thousands_of_deep_paths():
    deep = [f"{n}{'/a' * 500}" for n in range(limits.FILES)]
    assert (clash(deep), clash([*deep, "7/a-b", "7/a.b", "7/a"]), clash(["a/b"], ["a", "a!"])) == (None, "7/a", "a")


async def test_files_go_in_and_out_in_any_spelling_of_base64_and_data_that_looks_like_it_stays(start):
    content = random.randbytes(5 * limits.MIB + 1)
    plain, text = b64encode(content).decode(), b64encode(content[:3_000]).decode()
    spellings = {"plain": plain, "safe": urlsafe_b64encode(content).decode().rstrip("="), "small": text}
    async with start(agent("a", WORKS)) as hive, http_of(hive) as http:
        asked = json.dumps(sending([{"raw": each, "filename": name} for name, each in spellings.items()], "copy"))
        reply = await http.post("/a2a/default/a", data=asked.replace("/", "\\/").replace("+", "\\u002B"))
        files = {each["name"]: each["parts"][0]["raw"] for each in (await reply.json())["result"]["task"]["artifacts"]}
        assert {name: b64decode(each) for name, each in files.items()} == {
            "plain": content,
            "safe": content,
            "small": content[:3_000],
        }
        data = {"raw": text, "deep": [{"bytes": text + '"\\'}], "text": text}
        task = (await (await http.post("/a2a/default/a", json=sending([{"data": data}]))).json())["result"]["task"]
        assert task["artifacts"][0]["parts"][0]["data"] == data
        wrong = await http.post("/a2a/default/a", json=sending([{"raw": "no base64!"}]))
        assert "not base64" in await wrong.text()


async def test_a_result_of_many_files_is_the_same_in_each_binding_and_version(start):
    files = {f'{n} "é".txt': b"%d" % n for n in range(120)}
    async with start(agent("a", WORKS)) as hive, http_of(hive) as http:
        id = (await hive.run("a", files=files, entry="copy", by=USER)).id
        old = {"A2A-Version": "0.3"}
        new = await (await http.get(f"/a2a/default/a/tasks/{id}")).json()
        asked = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": id}}
        rpc = (await (await http.post("/a2a/default/a", json=asked, headers=old)).json())["result"]
        rest = await (await http.get(f"/a2a/default/a/v1/tasks/{id}", headers=old)).json()
    assert {each["name"]: b64decode(each["parts"][0]["raw"]) for each in new["artifacts"]} == files
    assert {(each["artifactId"], each["parts"][0]["mediaType"]) for each in new["artifacts"]} == {
        (f"outputs/{name}", "text/plain") for name in files
    }
    assert {each["name"]: b64decode(each["parts"][0]["file"]["bytes"]) for each in rpc["artifacts"]} == files
    twice = {each["name"]: each["parts"][0]["file"]["fileWithBytes"] for each in rest["artifacts"]}
    assert {name: b64decode(b64decode(each)) for name, each in twice.items()} == files


async def test_a_list_of_large_results_comes_in_short_pages(start):
    async with start(agent("a", ECHO)) as hive, http_of(hive) as http:
        ids = [(await hive.run("a", {"text": "x" * 3 * limits.MIB}, by=USER)).id for _ in range(4)]
        first = await (await http.get("/a2a/default/a/tasks?includeArtifacts=true")).json()
        rest = await (
            await http.get(f"/a2a/default/a/tasks?includeArtifacts=true&pageToken={first['nextPageToken']}")
        ).json()
        assert [[task["id"] for task in page["tasks"]] for page in (first, rest)] == [ids[:0:-1], ids[:1]]


@pytest.mark.parametrize("chunk", [1, 7, 299, 1_000])
async def test_a_body_is_measured_and_read_alike_wherever_its_chunks_end(chunk):
    value = {"a\\": ['"[{,', {"b": "A" * 300 + '\\"' * 200, "c": "\\" * 301}, [[], 1]], "d": "B/" * 400}
    text, size, body = json.dumps(value).encode(), JsonSize(), SplitJson()
    for place in range(0, len(text), chunk):
        size.add(text[place : place + chunk])
        body.add(text[place : place + chunk])
    await body.parse()
    assert body.value["d"] != value["d"]
    await body.restore()
    assert (body.value, size.containers) == (value, 5)


@pytest.mark.parametrize("check", [as_json, check_json])
def test_a_value_has_a_limit_on_its_objects_and_lists_and_on_their_depth(check):
    assert len(check([[]] * (limits.VALUE_CONTAINERS - 1), "It")) == limits.VALUE_CONTAINERS - 1
    assert check(["[" * 300_000], "It")
    deep = json.loads("[" * 30 + "]" * 30)
    assert check(deep, "It") == deep
    for value, why in (([{}] * limits.VALUE_CONTAINERS, "objects and lists"), ([0, {"a": deep[0]}], "30 levels")):
        with pytest.raises(HiveletError, match=f"TooLarge.*{why}"):
            check(value, "It")
    with pytest.raises(HiveletError, match="not JSON"):
        check([float("inf")], "It")


async def test_a_namespace_with_many_long_steps_lets_another_go_between_them():
    order = []

    async def work(name, seconds):
        time.sleep(seconds)
        order.append(name)

    noisy = [asyncio.create_task(paced(work("noisy", 0.025), "noisy")) for _ in range(8)]
    await paced(asyncio.sleep(0), "quiet")
    await paced(work("quiet", 0), "quiet")
    noisy[-1].cancel()
    await asyncio.wait(noisy)
    assert order == ["noisy", "quiet", *["noisy"] * 6]


async def test_a_namespace_takes_no_step_while_redis_has_its_large_command():
    order, stored = [], asyncio.Event()

    async def work(name):
        order.append(name)

    storing = asyncio.create_task(paced(as_one_step(stored.wait()), "noisy"))
    others = [asyncio.create_task(paced(work(name), name)) for name in ("noisy", "quiet")]
    await others[1]
    assert order == ["quiet"]
    stored.set()
    await asyncio.gather(storing, *others)
    assert order == ["quiet", "noisy"]


async def test_large_requests_take_turns_within_their_namespace_and_too_many_are_refused():
    first, other = MemoryReservation("noisy", "bodies"), MemoryReservation("quiet", "bodies")
    await first.take(limits.HELD_BYTES)
    claims = [MemoryReservation("noisy", "bodies") for _ in range(100)]
    waiting = [asyncio.create_task(each.take(limits.HELD_BYTES)) for each in claims]
    await asyncio.sleep(0)
    with pytest.raises(HiveletError, match="RateLimited"):
        await MemoryReservation("noisy", "bodies").take(limits.MIB)
    assert other.take_now(limits.HELD_BYTES)
    waiting[0].cancel()
    await asyncio.wait(waiting[:1])
    first.resize(0)
    await waiting[1]
    assert [each.size for each in claims[:3]] == [0, limits.HELD_BYTES, 0]
    for each in waiting:
        each.cancel()
    await asyncio.wait(waiting)


async def test_a_namespaces_large_replies_from_external_servers_take_turns_and_small_ones_do_not():
    async def check():
        first, second, small = ExternalReply(16 * limits.MIB), ExternalReply(None), ExternalReply(None)
        await first.add(bytes(limits.MIB))
        waiting = asyncio.create_task(second.add(bytes(limits.MIB)))
        await small.add(bytes(1_000))
        await asyncio.sleep(0)
        assert not waiting.done()
        first.close()
        await waiting
        second.close()

    await paced(check(), "noisy")


async def test_a_request_that_waits_for_its_run_keeps_no_other_waiting(start):
    waits = "@agent.task\nasync def main(ctx):\n    note('begun')\n    await gate('go')\n"
    async with start(agent("a", waits)) as hive, http_of(hive) as http:
        text = "word " * 700_000
        asked = [
            http.post("/a2a/default/a", json=sending([{"text": text}])),
            http.post(
                "/mcp/default",
                json={
                    "jsonrpc": "2.0",
                    "id": 1,
                    "method": "tools/call",
                    "params": {"name": "a", "arguments": {"text": text}},
                },
            ),
        ]
        replies = asyncio.gather(*asked)
        await hive.noted("begun", 2)
        assert MemoryReservation("default", "bodies")._allowance.held == 0
        hive.open("go")
        assert [each.status for each in await replies] == [200, 200]


@asynccontextmanager
async def link_of(hive):
    token = hive.started.tokens.for_worker("default", WorkerPool.parse("a"))
    url = hive.started.url.replace("http", "ws") + LINK_PATH
    async with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as socket:
        await socket.send(Hello(version=LINK_VERSION, instance="hostile").model_dump_json())
        await socket.recv()
        yield socket


async def test_a_workers_frame_is_measured_before_it_is_parsed(start):
    lease = {"task": "none", "fence": 1}
    frames = [
        {"op": "finish", "lease": lease, "outcome": {"value": [[]] * 400_000}},
        {"op": "finish", "lease": lease, "outcome": {"value": "x" * 5 * limits.MIB}},
        {"op": "park", "lease": lease, "waiting": [0] * 200_000},
    ]
    async with start(agent("a", ECHO)) as hive, link_of(hive) as socket:
        for body in frames:
            for frame in large_request_frames(json.dumps({"op": "request", "id": 1, "body": body}).encode()):
                await socket.send(frame)
            assert json.loads(await socket.recv())["body"]["error"]["reason"] == "TooLarge"
        await socket.send(json.dumps({"op": "heartbeat", "leases": [lease] * 10_000}))
        with pytest.raises(ConnectionClosed):
            await socket.recv()


async def test_requests_that_stop_halfway_hold_only_their_namespaces_room_until_their_links_close(start):
    def first_frame(length):
        return b'%d {"op":"request","id":1,' % length

    async def refusal(socket):
        return json.loads(await socket.recv())["body"]["error"]["reason"]

    async with start(agent("a", ECHO)) as hive:
        room = MemoryReservation("default", "frames")._allowance
        async with link_of(hive) as one, link_of(hive) as two, link_of(hive) as three:
            await one.send(first_frame(limits.LINK_REQUEST_BYTES))
            await until(lambda: room.held > limits.LINK_REQUEST_BYTES)
            await two.send(first_frame(limits.LINK_REQUEST_BYTES))
            await three.send(first_frame(limits.LINK_REQUEST_BYTES + 1))
            assert [await refusal(two), await refusal(three)] == ["Busy", "TooLarge"]
        await until(lambda: room.held < limits.MIB)
        assert (await hive.run("a", text := {"text": "word " * 800_000})).result == text


@pytest.mark.parametrize(
    "frame", [b"no request", b'9 {"op":"request","id":1,', "x" * 20_000, b"x" * limits.MIB], ids=len
)
async def test_a_link_that_breaks_the_form_of_large_requests_is_closed(start, frame):
    async with start(agent("a", ECHO)) as hive, link_of(hive) as socket:
        with pytest.raises(ConnectionClosed):
            await asyncio.gather(socket.send(frame), socket.recv())


async def test_a_flood_on_a_link_is_refused_and_a_real_worker_asks_again_until_there_is_room(start, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", limits.MIB)
    async with start(agent("a", WORKS, agents=["b"]), agent("b", ECHO)) as hive:
        async with link_of(hive) as socket:
            for id in range(400):
                await socket.send(LinkRequest(id=id, body=ClaimTasks()).model_dump_json())
            refusal = json.loads(await socket.recv())
            assert (refusal["body"]["error"]["reason"], refusal["id"] > 64) == ("Busy", True)
        assert (await hive.run("a", entry="many")).result == 600_000


async def test_a_large_journal_is_replayed_as_it_was_written(start):
    async with start(agent("a", WORKS)) as hive:
        await hive.reaches(id := await hive.submit("a", entry="replayed"), "a", "parked")
        assert (await hive.reply(id, "Yes")).result == [50_000, {"id": 49_999, "é": 2**60}]
        assert hive.notes() == ["step"]
