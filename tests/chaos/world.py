"""The program of one pod that is never killed: the callers, and the tool and the model that see the runs' effects.

`world.py NAMESPACE RUNS ZOMBIE_RUNS SECONDS` starts once /tmp/go exists, and ends by writing /tmp/ledger.json.
"""

import asyncio
import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import aiohttp
from aiohttp import web
from mcp.server import MCPServer

from hivelet.k8s.kube import Kube, KubeError, manifest
from hivelet.testing.model import AssistantMessage, completion_response

NAMESPACE, (RUNS, ZOMBIE_RUNS, SECONDS) = sys.argv[1], map(int, sys.argv[2:])
PATIENCE_SECONDS = 240
BLOCK = Path("/tmp/block")
"""With this file, the next `second` step is told to block its worker's event loop."""
ZOMBIE = """
import json, socket, sys, time, urllib.request, uuid
note = [json.load(sys.stdin), "first", socket.gethostname(), ""]
urllib.request.urlopen("http://world:8001/note", json.dumps(note).encode())
time.sleep(1)
print(uuid.uuid4())
"""
ENDED = ("completed", "failed", "rejected", "canceled")
runs, effects, tools = {}, [], MCPServer("world", log_level="CRITICAL")


@tools.tool()
async def charge(run: str, value: str) -> str:
    effects.append((run, "charge", value))
    await asyncio.sleep(0.3)
    return value


async def handle(request):
    body = await request.json()
    if request.path == "/note":
        run, step, pod, value = body
        effects.extend([(run, "start", (step, pod)), (run, step, value)])
        if blocks := step == "second" and BLOCK.exists():
            BLOCK.unlink()
            effects.append((run, "blocked", pod))
        return web.json_response(20 if blocks else 0)
    usage = {"prompt_tokens": 10, "completion_tokens": 1000, "total_tokens": 1010}
    effects.append((body["messages"][-1]["content"], "tokens", usage["total_tokens"]))
    await asyncio.sleep(0.3)
    return completion_response(AssistantMessage(content="Done."), usage)


async def ask(session, agent, method, params):
    """As a caller should: the same request again, until there is an answer."""
    url, body = f"http://hivelet-gateway.hivelet-system.svc:8080/a2a/{NAMESPACE}/{agent}", {"jsonrpc": "2.0", "id": 1}
    while True:
        headers = {"Authorization": f"Bearer {Path('/token/token').read_text()}", "A2A-Version": "1.0"}
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post(url, json=body | {"method": method, "params": params}, headers=headers) as reply:
                if reply.ok:
                    return await reply.json()
        await asyncio.sleep(1)


async def over_a2a(session, id, agent):
    message = {"messageId": id, "role": "ROLE_USER", "parts": [{"text": id}]}
    sent = await ask(session, agent, "SendMessage", {"message": message, "configuration": {"returnImmediately": True}})
    runs[id] = run = {"kind": agent, "state": "stuck", "reason": None, "result": None}
    while True:
        await asyncio.sleep(4)
        if (task := (await ask(session, agent, "GetTask", {"id": sent["result"]["task"]["id"]})).get("result")) is None:
            return run.update(state="lost")
        if (state := task["status"]["state"].removeprefix("TASK_STATE_").lower()) in ENDED:
            said = task["status"].get("message", {"parts": [{"text": ""}]})["parts"][0]["text"]
            result = task["artifacts"][0]["parts"][0].get("text") if "artifacts" in task else None
            return run.update(state=state, reason=said.partition(":")[0], message=said, result=result)


async def as_resource(kube, id):
    first = {"id": "first", "tool": "run_python", "arguments": {"code": ZOMBIE, "input": id}}
    second = {"id": "charge", "tool": "world/charge", "arguments": {"run": id, "value": "$first.result.stdout"}}
    new = manifest("Run", {"name": id, "namespace": NAMESPACE}, spec={"swarm": "team", "plan": [first, second]})
    while True:
        try:
            await kube.create(new)
            break
        except KubeError as error:
            if error.status == 409:
                break
        await asyncio.sleep(1)
    runs[id] = run = {"kind": "zombies", "state": "stuck", "reason": None, "result": None}
    while True:
        await asyncio.sleep(4)
        with suppress(KubeError):
            status = (await kube.get("Run", NAMESPACE, id))["status"]
            now = status.get("conditions", [{}])[0]
            run.update(reason=now.get("reason"), message=now.get("message"), result=status.get("result"))
            if now.get("status") in ("True", "False"):
                return run.update(state="completed" if now["status"] == "True" else "failed")


async def call():
    while not Path("/tmp/go").exists():
        await asyncio.sleep(0.1)
    kube, callers, begun = Kube(), [], time.monotonic()
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(15, connect=2)) as session:
        for number in range(RUNS):
            await asyncio.sleep(begun + SECONDS * number / RUNS - time.monotonic())
            id, zombies = f"run-{number}", number * ZOMBIE_RUNS % RUNS < ZOMBIE_RUNS
            caller = as_resource(kube, id) if zombies else over_a2a(session, id, "ledger" if number % 8 else "spender")
            callers.append(asyncio.create_task(caller))
        await asyncio.wait(callers, timeout=PATIENCE_SECONDS)
    Path("/tmp/ledger").write_text(json.dumps({"runs": runs, "effects": effects}))
    Path("/tmp/ledger").rename("/tmp/ledger.json")


async def main():
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, port=8001).start()
    await asyncio.gather(call(), tools.run_streamable_http_async(host="0.0.0.0", port=8000, stateless_http=True))


if __name__ == "__main__":
    asyncio.run(main())
