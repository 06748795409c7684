"""Admission, identity and the kill switch, on the real API server."""

import base64
import json

import pytest
import yaml
from a2a.types import a2a_pb2 as a2a
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.e2e.cluster import (
    COMPONENT,
    SYSTEM,
    Namespace,
    command,
    condition,
    gateway,
    kubeconfig_of,
    pod,
    service,
    settled,
)
from tests.e2e.mutators import builder_gains_nothing
from tests.support.a2a import connected
from tests.support.manifests import ECHO, ROOT, agent, native, policy, profile, python, resource, rule, swarm
from tests.support.waiting import until

FOREVER = python("wait", "import time; time.sleep(600)")
KEY = {"name": "keys", "key": "model"}
KEYED = profile("http://model:8000/v1", model={"apiKeySecret": KEY})


async def refusal(space, document, *flags):
    done = await space.apply(document, flags=flags, check=False)
    assert done.status != 0, document
    return done.err


@pytest.fixture
async def platform_rule(system):
    when = 'object.kind == "Agent" && object.spec.?image.orValue("").endsWith(":latest")'
    await system.apply(policy(rule("pinned", "admit", when=when, message="Pin the image."), name="platform"))
    yield
    await system.kubectl("delete", "guardianpolicy/platform")


@pytest.mark.alone
@pytest.mark.usefixtures("platform_rule")
async def test_kubectl_gives_the_rules_message(space):
    said = await refusal(space, agent("a", image="own:latest"))
    assert f"Pin the image. (rule `{SYSTEM}/platform/pinned`)" in said
    assert "baseline/literal-keys" in await refusal(space, agent("a", env=[{"name": "OPENAI_API_KEY", "value": "x"}]))
    said = await refusal(space, policy(rule("bad", "tool", when='tool == "a" &&\n  arg.amount > 1')))
    assert "spec.rules[0].when: The rule `bad` does not compile. At line 2, column 6: undeclared" in said
    for spec in (
        {"serviceAccountName": "hivelet-builder-team"},
        {"hostNetwork": True},
        {"volumes": [{"name": "host", "hostPath": {"path": "/"}}]},
        {"containers": [{"name": "worker", "securityContext": {"privileged": True}}]},
    ):
        await refusal(space, agent("a", podTemplate={"spec": spec}))
        await refusal(space, swarm(zombies={"podTemplate": {"spec": spec}}))
    assert await space.list("agents,swarms,guardianpolicies") == []


async def test_a_manifest_gives_its_author_no_more_than_the_author_has(space):
    await space.bind("author", "viewer", to="--user=ann")
    await space.apply(agent("plain", ECHO), flags=["--as=ann"])
    server = {"name": "crm", "url": "http://crm/mcp", "headers": [{"name": "Authorization", "secret": KEY}]}
    volume = {"name": "keys", "secret": {"secretName": "keys"}}
    documents = [
        KEYED,
        agent("env", env=[{"name": "A", "valueFrom": {"secretKeyRef": KEY}}]),
        agent("header", mcpServers=[server]),
        agent("volume", podTemplate={"spec": {"volumes": [volume]}}),
        swarm(zombies={"mcpServers": [server]}),
    ]
    for document in documents:
        assert "must be able to get secrets/keys, and `ann` is not" in await refusal(space, document, "--as=ann")
    await space.apply(KEYED)
    moved = profile("http://elsewhere/v1", model={"apiKeySecret": KEY})
    assert "secrets/keys" in await refusal(space, moved, "--as=ann")
    assert "forbidden" in await refusal(space, policy(), "--as=ann")

    await space.kubectl("create", "role", "keys", "--verb=get", "--resource=secrets", "--resource-name=keys")
    await space.kubectl("create", "rolebinding", "keys", "--role=keys", "--user=ann")
    await space.apply(moved, *documents[1:], flags=["--as=ann", "--dry-run=server"])

    forged = resource("Run", "r", agent="plain")
    forged["metadata"]["annotations"] = {"hivelet.dev/caller": '{"name": "boss"}'}
    await space.apply(forged, flags=["--as=ann"])
    assert json.loads((await space.get("run/r"))["metadata"]["annotations"]["hivelet.dev/caller"])["name"] == "ann"


async def test_a_builder_may_ask_for_and_delete_its_own_zombies_alone(space):
    template = {"metadata": {"labels": {"team": "a"}}, "spec": {"volumes": [{"name": "more", "emptyDir": {}}]}}
    template["spec"]["containers"] = [{"name": "worker", "volumeMounts": [{"name": "more", "mountPath": "/more"}]}]
    await space.apply(swarm(zombies={"warm": 1, "podTemplate": template}), pod("bystander", ["sleep", "600"]))
    (zombie,) = await until(space.zombies, every=0.3)
    assert zombie["metadata"]["labels"]["team"] == "a"
    builder = f"--as=system:serviceaccount:{space.name}:hivelet-builder-team"
    await builder_gains_nothing(space, zombie)
    assert "not a zombie of `team`" in (await space.kubectl("delete", "pod/bystander", builder, check=False)).err

    (fence,) = await space.list("networkpolicies")
    assert fence["spec"]["podSelector"]["matchLabels"].items() <= zombie["metadata"]["labels"].items()
    assert (fence["spec"]["policyTypes"], fence["spec"].get("ingress")) == (["Ingress", "Egress"], None)
    reached = [
        (list(each["to"][0]["podSelector"]["matchLabels"].values()), {port["port"] for port in each["ports"]})
        for each in fence["spec"]["egress"]
    ]
    assert reached == [(["gateway", "hivelet"], {8443}), (["kube-dns"], {53, 5353})]


@pytest.fixture
async def scale_guardian(system):
    async def scale(replicas):
        await system.kubectl("scale", "deployment/hivelet-guardian", f"--replicas={replicas}")
        await system.kubectl("rollout", "status", "deployment/hivelet-guardian")
        if not replicas:
            await system.gone("pods", "app.kubernetes.io/component=guardian")

    yield scale
    await scale(2)


@pytest.mark.alone
async def test_with_the_guardian_down_no_zombie_starts_and_other_pods_do(space, scale_guardian):
    ask = policy(rule("hold", "run", "ask", approval={"allowRequester": True}))
    await space.apply(ask, swarm(), agent("a", ECHO), resource("Run", "r", swarm="team", plan=[python("a", "pass")]))
    await space.reaches("run/r", reason="InputRequired")
    await scale_guardian(0)
    assert "failed calling webhook" in await refusal(space, agent("new"))
    question = json.loads((await command("approvals", "--json", "-n", space.name)).out)
    assert (await command("approve", question["id"], "-n", space.name)).status == 0

    assert "guardian does not answer" in condition(await space.reaches("run/r", reason="LaunchFailed"))["message"]
    await space.apply(pod("unrelated", ["sleep", "600"]))
    await space.kubectl("wait", "--for=condition=Ready", "pod/unrelated")
    await space.kubectl("patch", "agent/a", "--type=merge", "-p", '{"spec": {"suspend": true}}')
    await space.gone("pods", "hivelet.dev/agent=a")
    assert await space.zombies() == []
    await scale_guardian(1)
    assert (await space.ended("r"))["status"] == "True"


SEARCH = """
import glob, json, os, ssl, sys, urllib.error, urllib.request

given = json.load(sys.stdin)
token = open("/var/run/secrets/hivelet/token").read()
files = glob.glob("/proc/[0-9]*/environ") + glob.glob("/var/run/secrets/**", recursive=True)
files += glob.glob("/tmp/**", recursive=True)
seen = [open(file, errors="replace").read() for file in files if os.path.isfile(file) and "hivelet-python" not in file]
headers = {"Authorization": "Bearer " + token}

def status(url):
    try:
        request = urllib.request.Request(url, headers=headers)
        return urllib.request.urlopen(request, context=ssl._create_unverified_context()).status
    except urllib.error.HTTPError as error:
        return error.code

with open("outputs/seen.txt", "w") as out:
    out.write("".join(seen))
print(json.dumps({"token": token, "statuses": [status(url) for url in given]}))
"""


async def test_code_in_a_zombie_finds_no_key_and_no_use_for_its_token(space, system):
    base = f"https://hivelet-gateway.{SYSTEM}.svc:8443"
    paths = [f"/a2a/{space.name}/team/.well-known/agent-card.json", f"/api/{space.name}/audit", "/internal/namespaces"]
    urls = [*(base + path for path in paths), f"https://kubernetes.default.svc/api/v1/namespaces/{space.name}/secrets"]
    await space.apply(native("Secret", "keys", stringData={"model": "dummy-key-123"}), KEYED, swarm())
    await space.apply(resource("Run", "r", swarm="team", plan=[python("search", SEARCH, urls)]))
    status = await space.ended("r")
    found = json.loads(status["result"]["stdout"])
    assert found["statuses"] == [403, 403, 403, 401]

    await space.gone("pods", "hivelet.dev/role=zombie")
    password = base64.b64decode((await system.get("secret/hivelet-redis"))["data"]["password"]).decode()
    async with gateway() as url:
        async with connected(f"{url}/a2a/{space.name}/team", (await command("token")).out.strip()) as client:
            seen = (await client.get_task(a2a.GetTaskRequest(id=status["taskId"]))).artifacts[1].parts[0].raw.decode()
        assert ("HIVELET_GATEWAY_URL" in seen, "dummy-key" in seen, password in seen) == (True, False, False)

        async def worthless():
            try:
                bearer = {"Authorization": f"Bearer {found['token']}"}
                async with connect(url.replace("http", "ws") + "/link", additional_headers=bearer):
                    return False
            except InvalidStatus:
                return True

        await until(worthless, every=1)


@pytest.mark.alone
async def test_people_sign_in_with_their_kubeconfig_and_finance_approves(space, system, tmp_path):
    crm = pod("crm", ["python", "-c", (ROOT / "examples/14-guardian/crm.py").read_text(), "8000", "0.0.0.0"])
    _, rules, _ = yaml.safe_load_all((ROOT / "examples/14-guardian/support.yaml").read_text())
    team = swarm(tools=["crm/*"], zombies={"mcpServers": [{"name": "crm", "url": "http://crm:8000/mcp"}]})
    await space.apply(crm, service("crm", 8000), rules, team)
    ann, fay, eve = [await kubeconfig_of(tmp_path, name, ["staff", "finance"]) for name in ("ann", "fay", "eve")]
    bot = await kubeconfig_of(tmp_path, "bot", token=(await space.kubectl("create", "token", "default")).out.strip())
    await space.bind("author", "viewer", "approver", to="--user=ann")
    await space.bind("approver", "reader", to="--user=fay")
    await space.bind("approver")
    await system.bind("approver", "reader", to="--user=eve")

    async def listens():
        return ":1F40 " in (await space.kubectl("exec", "crm", "--", "cat", "/proc/net/tcp", check=False)).out

    await until(listens, every=0.5)
    plan = [{"id": "pay", "tool": "crm/refund", "arguments": {"invoice": "A-2", "amount": 150}}]
    await space.apply(resource("Run", "r", swarm="team", plan=plan), flags=["--as=ann"])
    await space.reaches("run/r", reason="InputRequired")

    async def as_(person, *args):
        return await command(*args, "-n", space.name, kubeconfig=person)

    question = json.loads((await as_(fay, "approvals", "--json")).out)
    assert (question["caller"], "amount: 150" in question["text"]) == ("ann", True)
    assert (await as_(eve, "approvals")).out == ""
    for person, why in ((ann, "other than the run's own"), (bot, "someone in finance"), (eve, "may not approve")):
        done = await as_(person, "approve", question["id"])
        assert (done.status, why in done.err) == (1, True), done.err
    assert "may not cancel" in (await as_(fay, "cancel", question["run"])).err
    await system.kubectl("delete", "pods", "-l", "app.kubernetes.io/component in (gateway,redis)", "--grace-period=1")
    await settled()

    async def approved():
        return (await as_(fay, "approve", question["id"])).status == 0

    await until(approved, every=1)
    assert (await space.ended("r"))["result"] == "Refunded 150. Invoice A-2: 100 paid."

    record = json.loads((await as_(fay, "audit", "--json", "--action", "tool", "--outcome", "allow")).out)
    assert (record["caller"], record["by"], record["risk"]) == ("ann", ["fay"], 0.8)
    assert "are whole" in (await as_(fay, "audit", "--verify")).out
    assert "may not read" in (await as_(bot, "audit")).err
    logged = (await system.kubectl("logs", "-l", f"{COMPONENT}=gateway", "--tail=-1")).out.splitlines()
    assert record in [json.loads(line) for line in logged if line.startswith("{")]

    login = {"apiVersion": "access.hivelet.dev/v1alpha1", "kind": "Login", "metadata": {"name": "forged"}}
    login["spec"] = {"user": "fay", "groups": ["system:authenticated"], "proof": "0" * 64}
    done = await system.kubectl("create", "--as=bob", "-f", "-", stdin=json.dumps(login), check=False)
    assert "must name its own author" in done.err


async def test_suspend_and_cancel_stop_the_tree_and_its_pods(space):
    await space.apply(swarm(), resource("Run", "one", swarm="team", plan=[FOREVER]))
    await until(space.zombies, every=0.3)
    assert "canceled" in (await command("cancel", "--to", "team", "-n", space.name)).out
    assert (await space.ended("one"))["reason"] == "Canceled"
    await space.gone("pods", "hivelet.dev/role=zombie")

    await space.apply(resource("Run", "two", swarm="team", plan=[FOREVER]))
    await until(space.zombies, every=0.3)
    await space.apply(swarm(suspend=True))
    assert (await space.ended("two"))["reason"] == "Suspended"
    await space.gone("pods", "hivelet.dev/swarm=team")
    await space.reaches("swarm/team", status="False", reason="Suspended")
    await space.apply(swarm(), resource("Run", "three", swarm="team", plan=[python("a", "pass")]))
    assert (await space.ended("three"))["status"] == "True"


async def test_a_new_namespace_with_an_old_name_inherits_nothing(space):
    documents = [agent("a", ECHO), resource("Run", "r", agent="a")]
    await space.apply(*documents)
    id = (await space.ended("r"))["taskId"]
    await space.kubectl("delete", "namespace", space.name)
    await Namespace(space.name).create()
    await space.apply(documents[0])
    await space.reaches("agent/a", status="True")
    assert (await command("audit", "-n", space.name)).out == ""
    assert "no such run" in (await command("cancel", id, "-n", space.name)).err
