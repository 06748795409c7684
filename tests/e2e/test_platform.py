"""The chart through its life: upgrades, other settings, a backup, an uninstall and a new install."""

import asyncio
import base64
import hashlib
import json
import os
import ssl

import httpx
import pytest

from hivelet import Client
from hivelet_operator.pki.certificates import for_service
from tests.e2e.cluster import (
    COMPONENT,
    SYSTEM,
    Namespace,
    chart,
    command,
    gateway,
    install,
    leader,
    pod,
    run,
    service,
    tool,
)
from tests.support.manifests import agent, native, policy, python, resource, swarm
from tests.support.servers.spans import spans_in
from tests.support.waiting import until

pytestmark = pytest.mark.alone
COUNTS = """
import uuid

def nonce():
    return uuid.uuid4().hex

@agent.task
async def main(ctx):
    first = await ctx.step(nonce)
    await ctx.progress(first)
    await ctx.ask(first)
    return first
"""
WAIT = python(
    "wait",
    "import os, time\nopen('/tmp/begun', 'w')\nwhile not os.path.exists('/tmp/go'): time.sleep(0.1)\n"
    "print(os.uname().nodename, end='')",
)


async def secrets(system):
    return {each["metadata"]["name"]: each["data"] for each in await system.list("secrets", "!owner")}


async def certificate_of(address):
    return await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", int(address.rpartition(":")[2])))


async def test_the_chart_refuses_wrong_values():
    for setting, said in (
        ("gateway.replica=2", "replica"),
        ("gateway.tls=maybe", "tls"),
        ("ingress.enabled=true", "needs ingress.host"),
        ("oidc.clientId=a", "needs oidc.issuer"),
    ):
        done = await run("helm", "template", *chart(setting), check=False)
        assert (done.status, said in done.err) == (1, True), done.err


async def test_runs_go_on_while_every_role_is_upgraded(space, system):
    await space.apply(swarm(), agent("a", COUNTS), resource("Run", "steady", swarm="team", plan=[WAIT]))
    await space.apply(resource("Run", "asks", agent="a"))
    await space.reaches("run/asks", reason="InputRequired")

    async def working():
        for name in (each["metadata"]["name"] for each in await space.zombies()):
            if not (await space.kubectl("exec", name, "--", "test", "-e", "/tmp/begun", check=False)).status:
                return name
        return None

    zombie, keys, old = await until(working, every=0.3), await secrets(system), await leader()
    pods = {each["metadata"]["name"] for each in [*await space.list("pods"), *await system.list("pods")]}
    await run(
        "kubectl",
        "patch",
        "crd/runs.hivelet.dev",
        "--field-manager=helm",
        "--type=json",
        "-p",
        '[{"op": "remove", "path": "/spec/names/categories"}]',
    )
    logs = asyncio.create_task(system.kubectl("logs", old, "--follow", "--tail=-1"))

    # This setting is in the pod of every role, Redis included.
    upgrading, edits = asyncio.create_task(install("image.pullSecrets={new}")), 0
    while not upgrading.done():
        edits += 1
        await space.apply(swarm(description=f"Edit {edits}."))
        await space.kubectl("label", "run/steady", f"edit={edits}", "--overwrite")
        await asyncio.wait([upgrading], timeout=2)
    await upgrading
    await space.reaches("swarm/team", status="True")
    await space.reaches("agent/a", status="True")

    async def replaced():
        return pods & {each["metadata"]["name"] for each in await space.list("pods")} == {zombie}

    await until(replaced, every=0.5)
    assert [each["metadata"]["name"] for each in await space.zombies()] == [zombie]
    await space.kubectl("exec", zombie, "--", "touch", "/tmp/go")
    assert (await space.ended("steady"))["result"]["stdout"] == zombie
    question = json.loads((await command("approvals", "--json", "-n", space.name)).out)
    assert (await command("answer", question["id"], "Go.", "-n", space.name)).status == 0
    assert (await space.ended("asks"))["result"] == question["text"]
    assert len((await command("audit", "--json", "--action", "run", "-n", space.name)).out.splitlines()) == 2

    lines = [
        *(await logs).out.splitlines(),
        *(await system.kubectl("logs", "-l", f"{COMPONENT}=operator", "--tail=-1")).out.splitlines(),
    ]
    terms = [json.loads(line)["message"] for line in sorted(lines) if "leadership" in line]
    assert len(terms) >= 3
    assert terms == ["Leading", *["No longer leading", "Leading"] * (len(terms) // 2)]
    assert await secrets(system) == keys
    assert (await system.get("crd/runs.hivelet.dev"))["spec"]["names"]["categories"] == ["hivelet"]
    assert {each["status"]["disruptionsAllowed"] for each in await system.list("poddisruptionbudgets")} == {1}
    await run("helm", "test", "hivelet", "-n", SYSTEM)


async def test_with_tls_a_sandbox_and_new_certificates(space, system):
    await space.apply({**native("RuntimeClass", space.name, handler="runc"), "apiVersion": "node.k8s.io/v1"})
    await install("gateway.tls=true", f"zombies.runtimeClassName={space.name}")
    other = swarm(zombies={"podTemplate": {"spec": {"runtimeClassName": "other"}}})
    assert "runs every zombie in" in (await space.apply(other, check=False)).err
    assert (await system.kubectl("exec", "hivelet-redis-0", "--", "redis-cli", "-e", "ping", check=False)).status != 0
    await space.apply(swarm(zombies={"warm": 1}))
    await space.reaches("swarm/team", status="True")

    pods, new = await system.list("pods"), {}
    for role in ("gateway", "guardian", "redis"):
        new[role] = files = for_service(f"hivelet-{role}", SYSTEM)
        data = {name: base64.b64encode(content).decode() for name, content in files.items()}
        await system.kubectl("patch", f"secret/hivelet-{role}-tls", "-p", json.dumps({"data": data}))
    await system.poke("pods --all")
    for role, port in (("gateway", 8080), ("gateway", 8443), ("guardian", 443), ("redis", 6379)):

        async def shown(role=role, port=port):
            async with gateway(role, port) as url:
                return await certificate_of(url) == new[role]["tls.crt"].decode()

        await until(shown, seconds=120, every=1)

    async def admitted():
        return not (
            await space.apply(resource("Run", "r", swarm="team", plan=[python("a", "print(1)")]), check=False)
        ).status

    await until(admitted, every=1)
    assert (await space.ended("r"))["result"]["stdout"] == "1\n"
    assert (await until(space.zombies, every=0.3))[0]["spec"]["runtimeClassName"] == space.name
    assert "are whole" in (await command("audit", "--verify", "-n", space.name)).out

    def lives(found):
        return {each["metadata"]["uid"]: each["status"]["containerStatuses"][0]["restartCount"] for each in found}

    assert lives(await system.list("pods")) == lives(pods)
    await space.kubectl("delete", "runtimeclass", space.name)


COLLECTOR = """
from http.server import BaseHTTPRequestHandler, HTTPServer

class Traces(BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).hex())
        self.send_response_only(200)
        self.end_headers()

HTTPServer(("", 4318), Traces).serve_forever()
"""


async def test_an_external_redis_a_bucket_a_collector_and_named_namespaces(space, system, tmp_path):
    redis = ["redis-server", "--requirepass", "dummy-password", "--dir", "/tmp", "--appendonly", "yes"]
    keys = {"AWS_ACCESS_KEY_ID": "dummy-id", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
    weed = "/opt/s3/bin/weed server -dir=/tmp -ip=127.0.0.1 -ip.bind=0.0.0.0 -s3"
    weed += " -master.telemetry=false -master.volumeSizeLimitMB=256"
    s3 = pod("s3", weed.split(), os.environ["HIVELET_E2E_S3_IMAGE"], enableServiceLinks=False)
    s3["spec"]["containers"][0]["env"] = [{"name": name, "value": value} for name, value in keys.items()]
    await space.apply(pod("redis", redis, os.environ.get("HIVELET_E2E_REDIS_IMAGE", "redis:8")), service("redis", 6379))
    await space.apply(
        s3, service("s3", 8333), pod("collector", ["python", "-c", COLLECTOR]), service("collector", 4318)
    )
    await system.apply(native("Secret", "outside", stringData={"pw": "dummy-password", **keys}))
    await install(
        f"redis.url=redis://redis.{space.name}.svc:6379,redis.passwordSecret.name=outside,redis.passwordSecret.key=pw",
        f"s3.bucket=files,s3.secret=outside,s3.endpoint=http://s3.{space.name}.svc:8333",
        f"watchNamespaces={{{space.name}}},tracing.endpoint=http://collector.{space.name}.svc:4318",
        "gateway.publicUrl=https://agents.example.com",
    )
    assert await system.list("statefulsets") == []
    assert "does not watch `default`" in (await Namespace("default").apply(agent("a"), check=False)).err
    operator = f"--as=system:serviceaccount:{SYSTEM}:hivelet-operator"
    assert (await run("kubectl", "auth", "can-i", "get", "secrets", "-n", "default", operator, check=False)).status == 1
    await space.kubectl(
        "exec",
        "s3",
        "--",
        "sh",
        "-c",
        "echo s3.bucket.create -name files | /opt/s3/bin/weed shell -master 127.0.0.1:9333",
    )

    # The file is larger than all that the zombie may hold in memory.
    write = "import hashlib, os\nfile, sum = open('outputs/big', 'wb'), hashlib.sha256()\n"
    write += "for _ in range(200):\n  part = os.urandom(1 << 20); file.write(part); sum.update(part)"
    write += "; file.flush(); os.fsync(file)\nprint(sum.hexdigest(), end='')"
    small = swarm(zombies={"resources": {"limits": {"memory": "160Mi"}}})
    await space.apply(small, resource("Run", "big", swarm="team", plan=[python("a", write)]))
    status = await space.ended("big")
    assert status["artifacts"] == [{"name": "big", "size": 200 << 20, "sha256": status["result"]["stdout"]}]
    await space.bind("reader")
    async with gateway() as url, Client(url, await space.token(), namespace=space.name) as client:
        found = hashlib.sha256()
        async for chunk in client.download(await client.get("team", status["taskId"]), "big"):
            found.update(chunk)
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {await space.token()}"}) as http:
            card = (await http.get(f"{url}/a2a/{space.name}/team/.well-known/agent-card.json")).json()
    assert card["url"] == f"https://agents.example.com/a2a/{space.name}/team"
    assert found.hexdigest() == status["result"]["stdout"]
    assert (
        status["taskId"]
        in (await space.kubectl("exec", "redis", "--", "redis-cli", "-a", "dummy-password", "keys", "*")).out
    )
    await system.kubectl("delete", "secret/outside")

    async def traced():
        spans = spans_in(map(bytes.fromhex, (await space.kubectl("logs", "collector")).out.split()))
        return len(spans) == 3 and spans

    spans = await until(traced, every=0.5)
    assert len({span.trace for span in spans}) == 1
    assert len({span.has["hivelet.worker.id"] for span in spans if span.name.startswith("invoke_agent")}) == 2


async def in_redis(script, content=b""):
    async with tool(
        "kubectl", "-n", SYSTEM, "exec", "-i", "hivelet-redis-0", "--", script, stdin=asyncio.subprocess.PIPE
    ) as process:
        out, err = await process.communicate(content)
    return process.returncode, out, err.decode()


async def finishes(space):
    await space.reaches("run/asks", reason="InputRequired")
    question = json.loads((await command("approvals", "--json", "-n", space.name)).out)
    assert (await command("answer", question["id"], "Go.", "-n", space.name)).status == 0
    assert (await space.ended("asks"))["result"] == question["text"]

    async def verified():
        return "are whole" in (await command("audit", "--verify", "-n", space.name)).out

    await until(verified, every=1)


async def test_both_kinds_of_backup_are_restored_after_all_is_lost(space, system, tmp_path):
    await install()
    await space.apply(agent("a", COUNTS), resource("Run", "asks", agent="a"))
    await system.apply(rules := policy({"name": "never", "actions": ["tool"], "when": "false", "effect": "deny"}))
    await space.reaches("run/asks", reason="InputRequired")
    assert "are whole" in (await command("audit", "--verify", "-n", space.name)).out
    assert (await command("backup", tmp_path / "all.zip")).status == 0
    exported, keys = await space.get("hivelet"), await system.get("secret/hivelet-signing-keys")
    _, snapshot, _ = await in_redis("/tools/backup")
    assert "A gateway is connected" in (await in_redis("/tools/restore", snapshot))[2]

    await system.kubectl("delete", "guardianpolicies", "--all")
    await run("helm", "uninstall", "hivelet", "-n", SYSTEM, "--wait")
    assert len(await space.list("hivelet")) == 2
    await system.kubectl("delete", "persistentvolumeclaims,secrets,configmaps,leases", "--all")
    await space.kubectl("delete", "namespace", space.name, "--timeout=90s")

    # A new installation, with its own keys and an empty Redis.
    await install()
    restored = await command("restore", tmp_path / "all.zip")
    assert restored.status == 0, restored.out + restored.err
    await finishes(space)
    await system.kubectl("delete", "guardianpolicy", rules["metadata"]["name"])
    await space.kubectl("delete", "namespace", space.name, "--timeout=90s")

    # All of Redis, from its snapshot.
    async def apply(*settings):
        await run(
            "kubectl", "apply", "-f", "-", stdin=(await run("helm", "template", *chart(*settings), "--skip-tests")).out
        )
        await system.kubectl("rollout", "status", "deployment,statefulset")

    await system.apply({**keys, "metadata": {"name": "hivelet-signing-keys"}})
    await system.kubectl("scale", "deployment", "hivelet-operator", "hivelet-gateway", "--replicas=0")
    await system.gone("pods", f"{COMPONENT} in (operator,gateway)")
    await Namespace(space.name).create()
    await space.kubectl("apply", "-f", "-", stdin=json.dumps(exported))
    assert "not a whole snapshot" in (await in_redis("/tools/restore", snapshot[:-100]))[2]
    assert (await in_redis("/tools/restore", snapshot))[0] == 0
    await system.kubectl("delete", "pod", "hivelet-redis-0")
    await system.ready(f"{COMPONENT}=redis", 1)
    await from_another_cluster(system)
    await apply()
    await finishes(space)

    # With the operator down, the namespace goes at once, and is archived when the operator is back.
    await system.kubectl("scale", "deployment/hivelet-operator", "--replicas=0")
    await space.kubectl("delete", "namespace", space.name, "--timeout=90s")
    await system.kubectl("scale", "deployment/hivelet-operator", "--replicas=2")

    async def archived():
        return (await command("archives", "list", "--json", "-n", space.name)).out

    await until(archived, every=0.5)


async def from_another_cluster(system):
    """There is one cluster here, so the catalogs are made to name another."""
    uid = (await system.get("namespace/kube-system"))["metadata"]["uid"]
    script = """for _, key in ipairs(redis.call('KEYS', '*:catalog')) do
      redis.call('SET', key, (redis.call('GET', key):gsub(ARGV[1], 'another')))
    end"""
    await system.kubectl("exec", "hivelet-redis-0", "--", "/tools/cli", "eval", script, 0, uid.replace("-", "%-"))
