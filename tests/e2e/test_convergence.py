"""The operator brings children and status in line, and then leaves them alone."""

import json

from hivelet import Client
from tests.e2e.cluster import SYSTEM, Namespace, condition, gateway, pod, service
from tests.support.manifests import ECHO, agent, native, profile, python, resource, swarm
from tests.support.waiting import until

CHILDREN = "deployments,serviceaccounts,roles,rolebindings,networkpolicies"
SHOWS_KEYS = """
import asyncio
from aiohttp import web
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from hivelet.testing.model import AssistantMessage, completion_response

server = MCPServer("tools")

@server.tool()
def whoami(ctx: Context):
    return ctx.request_context.request.headers["x-key"][-3:]

async def complete(request):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return completion_response(AssistantMessage(content=request.headers["Authorization"][-3:]), usage)

async def main():
    runner = web.ServerRunner(web.Server(complete))
    await runner.setup()
    await web.TCPSite(runner, port=8001).start()
    await server.run_streamable_http_async(host="0.0.0.0", port=8000, stateless_http=True)

asyncio.run(main())
"""


async def versions(space):
    found = await space.list(f"{CHILDREN},agents,swarms")
    return {(each["kind"], each["metadata"]["name"]): each["metadata"]["resourceVersion"] for each in found}


async def test_drift_is_put_right_and_an_unchanged_object_is_not_written(space):
    name = "0" + "x" * 62
    await space.apply(
        swarm(name), agent("123", ECHO), resource("Run", "r" * 253, swarm=name, plan=[python("a", "pass")])
    )
    assert (await space.ended("r" * 253))["status"] == "True"
    await space.kubectl("rollout", "restart", worker := "deployment/hivelet-agent-123")
    await space.kubectl("annotate", "serviceaccount/hivelet-agent-123", "team=own")

    async def contents():
        parts = ("spec", "rules", "subjects", "automountServiceAccountToken")
        found = await space.list(CHILDREN, "app.kubernetes.io/managed-by=hivelet")
        return {(each["kind"], each["metadata"]["name"]): [each.get(part) for part in parts] for each in found}

    before, builder = await contents(), f"hivelet-builder-{name}"
    more = [{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}}]
    await space.kubectl("patch", f"role/{builder}", "--type=json", "-p", json.dumps(more))
    await space.kubectl("label", f"rolebinding/{builder}", "app.kubernetes.io/managed-by-")
    await space.kubectl("delete", f"networkpolicy/hivelet-zombie-{name}")
    drift = {"paused": True, "replicas": 3, "template": {"spec": {"containers": [{"name": "worker", "args": ["x"]}]}}}
    await space.kubectl("patch", worker, "-p", json.dumps({"spec": drift}))

    async def put_right():
        return await contents() == before

    await until(put_right, every=0.5)
    assert (await space.get("serviceaccount/hivelet-agent-123"))["metadata"]["annotations"]["team"] == "own"
    await space.ready("hivelet.dev/agent=123", 1)
    await space.kubectl("rollout", "status", worker)
    await space.reaches("agent/123", status="True")

    before = await versions(space)
    for each in ("one", "two"):
        await space.apply(resource("GuardianPolicy", each))
        await space.reaches(f"guardianpolicy/{each}", status="True")
    assert await versions(space) == before

    operator = f"--as=system:serviceaccount:{SYSTEM}:hivelet-operator"
    assert "names start with" in (await space.kubectl("delete", "serviceaccount/default", operator, check=False)).err
    reading = ("list secrets", "watch secrets", "list configmaps", "watch configmaps")
    for right in (*reading, "create pods/exec", "update agents", "create clusterrolebindings", "update namespaces"):
        verb, what = right.split()
        what, _, part = what.partition("/")
        asked = await space.kubectl("auth", "can-i", verb, what, f"--subresource={part}", operator, check=False)
        assert asked.out.strip() == "no", right


async def test_references_that_go_come_back_and_change(space):
    code = """
    @agent.task
    async def main(ctx):
        return [await ctx.invoke("Hi"), await ctx.tool("tools/whoami"), os.environ["KEY"], os.environ["WORD"]]

    @agent.task
    async def ping(ctx):
        return "pong"
    """
    key = {"name": "keys", "key": "key"}
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {**key, "name": "own"}}}]
    env += [{"name": "WORD", "valueFrom": {"configMapKeyRef": {**key, "name": "words"}}}]
    tools = [{"name": "tools", "url": "http://tools:8000/mcp", "headers": [{"name": "X-Key", "secret": key}]}]
    model = profile("http://model:8001/v1", model={"apiKeySecret": key})

    def values(word):
        secrets = [native("Secret", name, stringData={"key": f"dummy-{word}"}) for name in ("keys", "own")]
        return [*secrets, native("ConfigMap", "words", data={"key": word})]

    await space.apply(pod("tools", ["python", "-c", SHOWS_KEYS]), service("tools", 8000), *values("one"), model)
    await space.apply({**service("tools", 8001), "metadata": {"name": "model"}})
    await space.apply(
        agent(
            "a", code, model={"profile": "scripted"}, tools=["tools/*"], mcpServers=tools, env=env, scaling={"min": 2}
        )
    )
    await space.bind("caller")
    first, _ = await space.ready("hivelet.dev/agent=a", 2)
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client:

        async def answers(word):
            return (await client.send("a")).result == [word, word, f"dummy-{word}", word]

        await until(lambda: answers("one"), every=1)
        await space.kubectl("delete", "pod", first["metadata"]["name"], "--force", "--grace-period=0")
        assert await client.call("a", task="ping") == "pong"
        assert [each["name"] for each in await client._json("GET", "agents")] == ["a"]
        assert condition(await space.get("agent/a"))["status"] == "True"

        for gone, reason, back in (
            ("capabilityprofile/scripted", "NoModel", [model]),
            ("secret/keys", "SecretMissing", values("one")),
        ):
            await space.kubectl("delete", gone)
            found = await space.reaches("agent/a", status="False", reason=reason)
            assert found["status"]["conditions"][1]["type"] == "Reconciling"
            assert await client.call("a", task="ping") == "pong"
            await space.apply(*back)
            await space.kubectl("wait", "--for=condition=Ready", "agent/a")
        await space.apply(*values("two"))
        await until(lambda: answers("two"), every=1)
    assert "dummy-" not in (await space.kubectl("get", "hivelet,deployments,events", "-o", "yaml")).out


async def test_exported_manifests_come_back_and_a_finished_run_does_not_run_again(space):
    await space.bind("viewer", "author", to="--user=ann")
    await space.apply(agent("a", ECHO), swarm(), resource("Run", "done", agent="a", goal="Hi"), flags=["--as=ann"])
    id = (await space.ended("done"))["taskId"]
    exported = await space.get("hivelet")
    copy = {**resource("Run", "copy", agent="a"), "status": {"taskId": id}}
    assert "must be able to read agents" in (await space.apply(copy, flags=["--as=ann"], check=False)).err
    await space.poke("agent/a")
    assert "Conflict" in (await space.kubectl("apply", "-f", "-", stdin=json.dumps(exported), check=False)).err
    await space.kubectl("delete", "namespace", space.name)
    await Namespace(space.name).create()
    await space.kubectl("apply", "-f", "-", stdin=json.dumps(exported))
    await space.kubectl("wait", "--for=condition=Ready", "agent/a", "swarm/team", "--timeout=90s")
    status = await space.ended("done")
    assert (status["status"], status["taskId"], "does not run again" in status["message"]) == ("True", id, True)
    assert '"ann"' in (await space.get("run/done"))["metadata"]["annotations"]["hivelet.dev/caller"]
    await space.apply(resource("Run", "new", agent="a", goal="Hi"))
    assert (await space.ended("new"))["result"] == {"text": "Hi"}
    new = await space.apply(agent("new"), flags=["--dry-run=server", "-o", "json"])
    assert json.loads(new.out)["status"] == {"observedGeneration": -1}
