"""The state of a `hivelet dev` as each release left it. Running this module adds the present version's."""

import asyncio
import io
import json
import re
import tarfile
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from hivelet import __version__
from hivelet.local import platform as local
from hivelet.local.project import USER, Project
from hivelet.resources.manifests import load
from hivelet.testing.model import completion_response
from tests.support.local_mode import LocalMode
from tests.support.manifests import ROOT, profile, write
from tests.support.servers.model import calls, serving_model
from tests.support.waiting import until

STORED = ROOT / "tests/data/stored"
CONVERSATIONS, WAITS = STORED / "conversations", STORED / "waits"
SCHEMA = {"type": "object", "required": ["id"]}
PLAN = [
    {"id": "draft", "tool": "write_file", "arguments": {"path": "outputs/draft.txt", "content": "Dear Ada"}},
    {"id": "edit", "agent": "editor", "dependsOn": ["draft"]},
]
_CENTURY_MS = 100 * 365 * 86_400_000


@asynccontextmanager
async def opened(folder, model, stored=STORED):
    project = Project(load([stored / "manifests.yaml", write(folder, profile(model.url))]))
    project.check()
    async with local.start(project, print, state=folder / "state") as started:
        hive = LocalMode(started, await started.runs("default"), folder, [])
        async with hive.client() as client:
            yield hive, client


async def audit_lines(hive):
    signer = hive.started.gateway.audit
    await signer.seal("default", "default")
    return (await signer.page("default", 0))[0]


async def _fill(hive, client, model):
    """Returns what the test must know of it."""
    model.script = lambda request: "Then."
    session = await client.start_session("clerk", user="ada")
    done = await client.send("clerk", "Grüß dich", session=session)
    failed = await client.send("clerk", task="fail")
    for text in ("I am vegetarian.", "My sister lives in Oslo."):
        await client.call("clerk", text, task="remember", user="ada")
    await client.call("clerk", "The first turn.", task="talk", user="ada")
    await client.register_schema("order.placed", SCHEMA)
    await hive.settled((await client.publish("order.lost", {"id": "B2"}))["helper"])
    await hive.question(team := await hive.submit("team", plan=PLAN, by=USER))
    waiting = {}
    for on in ("person", "event", "approval", "timer"):
        id = (await client.send("clerk", {"on": on}, task="wait", wait=False)).id

        async def rests(id=id):
            view = await hive.view(id)
            return view.state == "parked" and len(view.tasks) == 2 and view.open == 1 and view.tasks[0].progress

        waiting[on] = {"run": id, "drawn": await until(rests)}
    known = {"session": session.token, "done": done.id, "failed": failed.id, "team": team, "waiting": waiting}
    return known | {"exported": await client.export_user("ada"), "audit": await audit_lines(hive)}


async def _converse(hive, client, model):
    """Leaves a conversation and a thread, each with a turn that waits for an approval inside the model's loop."""
    session, cut = await client.start_session("desk", user="ada"), calls("list_files")
    choice = {"index": 0, "message": {"role": "assistant", **cut}, "finish_reason": "length"}
    model.script = ["Hello, Ada.", web.json_response(json.loads(completion_response(cut).text) | {"choices": [choice]})]
    model.script += [calls("write_file", path="outputs/room.txt", content="12")]
    await client.call("desk", "I am Ada.", session=session)
    booking = await client.send("desk", "Book a room.", session=session)
    model.script = ["Noted.", "I see.", "several", calls("refund", order="A1")]
    await client.call("clerk", "My order is A1.", user="ada")
    refund = await client.send("clerk", "I want a refund.", user="ada")
    for id in (booking.id, refund.id):

        async def rests(id=id):
            return (await hive.view(id)).state == "parked"

        await until(rests)
    return {"session": session.token, "booking": booking.id, "refund": refund.id}


async def _wait(hive, client, model):
    """Leaves a state machine with a long past, a parent inside its child's stream, and one with many children."""
    model.script = lambda request: "Then."
    known = {"machine": await hive.submit("counter", {"id": "one"})}
    known |= {task: await hive.submit("parent", entry=task) for task in ("relay", "wide")}
    for _ in range(50):
        await client.publish("tick", subject="one")
    for id, tasks in zip(known.values(), (1, 2, 9), strict=True):

        async def rests(id=id, tasks=tasks):
            return [each.state for each in (await hive.view(id)).tasks] == ["parked"] * tasks

        await until(rests)
    await asyncio.sleep(3)
    return known


async def _put_off_expiry(database):
    """The state must look a day old whenever it is opened. Only the timer comes due."""
    redis = database.redis
    async for key in redis.scan_iter():
        await redis.persist(key)
        if re.search(rb"}:(questions|expiring|forgetting|owned:.*)$", key):
            for member in await redis.zrange(key, 0, -1):
                await redis.zincrby(key, _CENTURY_MS, member)


def _pack(state, target):
    """With no private key. The log goes without its empty base, whose version an older Redis 8 could refuse."""
    (log,) = state.glob("redis/appendonlydir/*.incr.aof")
    files = {"redis/appendonly.aof": log, "prefix": state / "prefix", "keys/public.json": state / "keys/public.json"}
    with tarfile.open(target, "x:xz") as archive:
        for name, file in files.items():
            (info := tarfile.TarInfo(name)).size = len(content := file.read_bytes())
            archive.addfile(info, io.BytesIO(content))


async def _store(stored, fill):
    if (target := stored / f"{__version__}.tar.xz").exists():
        print(f"{target} is there already. What a release has stored never changes.")
        return
    with tempfile.TemporaryDirectory() as folder:
        async with serving_model() as model, opened(Path(folder), model, stored) as (hive, client):
            known = await fill(hive, client, model)
            await _put_off_expiry(hive.started.gateway.engine.database)
        _pack(Path(folder, "state"), target)
    (stored / f"{__version__}.json").write_text(json.dumps(known, indent=1) + "\n")


def unpacked(stored, version, folder):
    """Returns what a test must know of the state."""
    with tarfile.open(stored / f"{version}.tar.xz") as archive:
        archive.extractall(folder / "state", filter="data")
    return json.loads((stored / f"{version}.json").read_text())


if __name__ == "__main__":
    asyncio.run(_store(STORED, _fill))
    asyncio.run(_store(CONVERSATIONS, _converse))
    asyncio.run(_store(WAITS, _wait))
