"""Agents, their callers and their models."""

import ipaddress

import httpx
import pytest
import yaml

from tests.e2e.cluster import SYSTEM, gateway, pod, restart_gateways, service
from tests.support.a2a import connected, request, send
from tests.support.bad_manifests import BAD
from tests.support.manifests import ROOT, native, profile, resource, swarm
from tests.support.waiting import until

MODEL = (
    (ROOT / "tests/support/servers/model.py").read_text()
    + """
import asyncio

async def main():
    async with serving_model("0.0.0.0", 8000) as model:
        plan = '{"tasks": [{"id": "a", "instruction": "Go."}]}'
        model.script = lambda body: plan if "response_format" in body else f"Got {model.keys[-1][-3:]}"
        await asyncio.Future()

asyncio.run(main())
"""
)


async def test_the_official_client_talks_to_an_agent(space, system):
    await space.kubectl("apply", "-f", ROOT / "examples/03-step-graph")
    found = await space.reaches("agent/greeter", status="True")
    assert (await space.get("deployment/hivelet-agent-greeter"))["metadata"]["ownerReferences"][0]["uid"] == found[
        "metadata"
    ]["uid"]
    await space.bind("caller")
    async with gateway() as url:
        url = f"{url}/a2a/{space.name}/greeter"
        async with connected(url, await space.token()) as client:
            assert (await send(client, "ada lovelace")).artifacts[0].parts[0].text == "Hello, Ada Lovelace!"
        async with connected(url, await space.token(), streaming=True) as client:
            assert "Greeting Bo" in str([event async for event in client.send_message(request("bo"))])
        async with httpx.AsyncClient() as http:
            for token, status in (
                ("nonsense", 401),
                (await space.token(audience="other"), 401),
                (await space.token("hivelet-agent-greeter"), 401),
                (await system.token(), 403),
            ):
                assert (await http.post(url, headers={"Authorization": f"Bearer {token}"})).status_code == status


async def test_code_comes_from_a_config_map_and_a_change_rolls_out(space):
    def code(word):
        source = f"import os, hivelet\nagent = hivelet.Agent()\n@agent.step\ndef f(): return {word!r} + os.environ['X']"
        return native("ConfigMap", "code", data={"app.py": source})

    name = "a" * 63
    spec = {"code": {"module": "app:agent", "configMap": "code"}}
    await space.apply(resource("Agent", name, **spec, env=[{"name": "X", "value": " $(HOME)"}]))
    await space.reaches(f"agent/{name}", status="False", reason="ConfigMapMissing")
    await space.apply(code("one"), resource("Run", "one", agent=name))
    assert (await space.ended("one"))["result"] == "one $(HOME)"
    await space.apply(code("two"), resource("Agent", name, **spec, env=[{"name": "X", "value": "!"}]))
    await space.apply(resource("Run", "two", agent=name))
    assert (await space.ended("two"))["result"] == "two!"


def peers(table):
    """The remote address of each connection in /proc/net/tcp that this side opened, less port-forwards."""
    rows = [line.split() for line in table.splitlines() if ": " in line]
    listening = {row[1].split(":")[1] for row in rows if row[3] == "0A"}
    remote = [row[2].split(":")[0] for row in rows if row[1].split(":")[1] not in listening]
    return {str(ipaddress.ip_address(bytes.fromhex(address[-8:])[::-1])) for address in remote} - {"127.0.0.1"}


@pytest.mark.alone
async def test_a_model_gets_its_key_from_a_secret_and_nothing_else_is_reached(space, system):
    # The kernel lists a closed connection for another minute, so the old pods would show those of earlier tests.
    await restart_gateways()
    keyed = profile(f"http://model.{space.name}.svc:8000/v1", model={"apiKeySecret": {"name": "keys", "key": "model"}})
    await space.apply(pod("model", ["python", "-c", MODEL], port=8000), service("model", 8000), keyed)
    team = swarm(zombies={"warm": 1}, planner={"rounds": 1})
    await space.apply(resource("Agent", "plain"), team, native("Secret", "other"))
    await space.reaches("agent/plain", status="False", reason="SecretMissing")
    await space.apply(native("Secret", "keys", stringData={"model": "dummy-key-123"}))
    await space.kubectl("wait", "--for=condition=Ready", "pod/model", "--timeout=120s")
    await space.apply(
        resource("Run", "agent", agent="plain", goal="Hi"), resource("Run", "swarm", swarm="team", goal="Hi")
    )
    assert (await space.ended("agent"))["result"] == "Got 123"
    status = await space.ended("swarm")
    assert [task["agent"] for task in status["tasks"]] == ["team/orchestrator", "team/planner", "team/zombie"]
    assert (status["result"], status["usage"]["tokens"]) == ("Got 123", 30)

    account = f"--as=system:serviceaccount:{SYSTEM}:hivelet-gateway"
    for name, answer in (("keys", "yes"), ("other", "no")):
        assert (
            await space.kubectl("auth", "can-i", "get", f"secret/{name}", account, check=False)
        ).out.strip() == answer
    assert "dummy-key" not in (await space.kubectl("get", "hivelet,pods,events", "-o", "yaml")).out

    address = {
        each["spec"]["clusterIP"]: each["metadata"]["name"] for each in (await space.get("services", "-A"))["items"]
    }
    allowed = {
        "gateway": {"kubernetes", "hivelet-redis", "model"},
        "operator": {"kubernetes", "hivelet-gateway"},
        "guardian": {"kubernetes"},
        "builder": {"kubernetes", "hivelet-gateway", "hivelet-guardian"},
    }
    own = ("gateway", "operator", "guardian")
    for role in (*own, "builder", "agent", "orchestrator", "planner", "zombie"):
        where, label = (system, "app.kubernetes.io/component") if role in own else (space, "hivelet.dev/role")

        async def reached(where=where, selector=f"{label}={role}"):
            for each in await where.list("pods", selector):
                tables = ("cat", "/proc/net/tcp", "/proc/net/tcp6")
                if found := peers(
                    (await where.kubectl("exec", each["metadata"]["name"], "--", *tables, check=False)).out
                ):
                    return {address.get(peer, peer) for peer in found}
            return None

        assert await until(reached, every=0.5) <= allowed.get(role, {"hivelet-gateway"}), role


async def test_the_api_server_refuses_what_validate_refuses(space):
    """But for what only a whole file shows, which the API server never sees."""
    for text, message in BAD:
        if not any(word in message for word in ("also defined", "named `x` too", "Duplicate key", "too deep")):
            done = await space.kubectl("apply", "--dry-run=server", "-f", "-", stdin=text, check=False)
            assert done.status != 0, text
    assert "named `x` too" in (await space.apply(resource("Agent", "x"), swarm("x"), check=False)).err
    for example in (ROOT / "examples").glob("*/*.yaml"):
        await space.apply(*yaml.safe_load_all(example.read_text()), flags=["--dry-run=server"])
    assert "need a sandbox" in (await space.apply(resource("Agent", "a", tools=["run_python"]), check=False)).err

    await space.apply(resource("Run", "fixed", agent="none", input={"deep": {"n": 1}}))
    changed = await space.apply(resource("Run", "fixed", agent="none", input={"deep": {"n": 2}}), check=False)
    assert "immutable" in changed.err
