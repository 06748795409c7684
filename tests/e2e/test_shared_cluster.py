"""Teams on one cluster: other admission controllers, a shared model, their own ServiceAccounts, and sign-in."""

import json
import uuid

import pytest

from tests.e2e.cluster import RESTRICTED, Namespace, command, condition, kubeconfig_of, pod, program, service
from tests.e2e.mutators import mutator
from tests.support.cli import hivelet
from tests.support.manifests import agent, native, policy, profile, python, resource, swarm
from tests.support.waiting import until

KEYED = {"apiKeySecret": {"name": "company-model", "key": "key"}, "parameters": {"max_tokens": 100}}
COST = {"inputPerMillion": 1_000, "outputPerMillion": 2_000}
CRASH = "import sys; sys.exit('FATAL: DATABASE_URL is not set')"


async def test_a_sidecar_works_and_a_mutator_that_adds_a_credential_is_named(space):
    zombies = {"hivelet.dev/role": "zombie"}
    async with mutator(space) as does:
        for what, added in (("mesh", "the volume `mesh-token`"), ("secret", "the variable `APM_LICENSE`")):
            await does(what, space, pods=zombies)
            await space.apply(swarm(description=what))

            async def named(added=added):
                await space.poke("swarm/team")
                found = condition(await space.reaches("swarm/team", status="False", reason="ZombieRefused"))
                return added in found["message"] and found["message"]

            assert "skip pods with the label `hivelet.dev/role=zombie`" in await until(named, every=1)
        await space.apply(resource("Run", "r", swarm="team", plan=[python("a", "print(1)")]))
        assert "APM_LICENSE" in condition(await space.reaches("run/r", reason="Pending"))["message"]
        assert await space.zombies() == []

        await does("sidecar", space, pods=zombies)
        await space.poke("swarm/team")
        await space.reaches("swarm/team", status="True")
        assert (await space.ended("r"))["result"]["stdout"] == "1\n"
        await space.gone("pods", "hivelet.dev/role=zombie")


@pytest.fixture
async def teams(system, space):
    """Returns two namespaces that share the platform's model, and may each spend a dollar a month."""
    chosen, other = {"matchLabels": {"tier": space.name}}, Namespace(f"e2e-{uuid.uuid4().hex[:8]}")
    for each in (space, other):
        await each.create(RESTRICTED | chosen["matchLabels"])
    shared = [
        *program("provider", port=8000),
        native("Secret", "company-model", stringData={"key": "dummy-company-key"}),
        profile("http://provider:8000/v1", "company", KEYED, cost=COST, sharedWith=chosen),
        policy(name="company", namespaceSelector=chosen, limits={"usdPerMonth": 1}),
    ]
    await system.apply(*shared)
    await system.ready("app=provider", 1)
    yield space, other
    await system.kubectl("delete", "--wait=false", *(f"{each['kind']}/{each['metadata']['name']}" for each in shared))
    await other.kubectl("delete", "namespace", other.name, "--wait=false")


async def test_two_teams_share_a_model_whose_key_and_cap_are_out_of_their_reach(system, teams, tmp_path):
    red, blue = teams
    await red.kubectl("create", "rolebinding", "ada", "--clusterrole=admin", "--user=ada")
    ada = await kubeconfig_of(tmp_path, "ada")

    async def send(team):
        return await command("send", "a", "Hi", "-n", team.name, kubeconfig=ada if team is red else None)

    for team in teams:
        await team.apply(agent("a", model={"profile": "company"}))
    for team in teams:
        await team.reaches("agent/a", status="True")
        assert (await send(team)).out == "Hello.\n"

    everything = await red.kubectl("get", "all,hivelet,secrets,configmaps,events", "-o", "json", "--as=ada")
    assert "dummy-company-key" not in everything.out
    for namespace, *attempt in (
        (system, "get", "secret/company-model"),
        (system, "patch", "capabilityprofile/company", "--type=merge", "-p", "{}"),
        (system, "delete", "guardianpolicy/company"),
        (red, "label", f"namespace/{red.name}", "tier-"),
    ):
        assert "orbidden" in (await namespace.kubectl(*attempt, "--as=ada", check=False)).err
    for document in (profile("http://a/v1", sharedWith={}), policy(namespaceSelector={})):
        assert "works only in" in (await red.apply(document, flags=["--as=ada"], check=False)).err

    # A profile of the same name, with the same Secret's name and a server of the team's own.
    await red.apply(
        service("own", 8000), profile("http://own:8000/v1", "company", KEYED, cost=COST), flags=["--as=ada"]
    )
    await red.reaches("capabilityprofile/company", status="False", reason="SecretMissing")
    assert "company-model" in (await send(red)).err
    elsewhere = f"http://provider.{system.name}.svc:8000/v1"
    for reason, changed in (
        ("Denied", profile(elsewhere, "company", cost=COST)),
        ("PriceUnknown", profile("http://own:8000/v1", "company")),
    ):
        await red.apply(changed, flags=["--as=ada"])
        for each in ("capabilityprofile/company", "agent/a"):
            await red.reaches(each, status="False", reason=reason)
    await red.kubectl("delete", "capabilityprofile/company", "--as=ada")
    await red.apply(policy(name="company", limits={"usdPerMonth": 1_000}), flags=["--as=ada"])
    await red.reaches("guardianpolicy/company", status="True")

    async def capped():
        return "usdPerMonth" in (await send(red)).err

    await until(capped)
    assert (await send(blue)).status == 0

    counted = list(map(json.loads, (await system.kubectl("logs", "provider")).out.splitlines()))
    assert {each["key"] for each in counted} == {"Bearer dummy-company-key"}
    pages = {8080: "", 9090: ""}
    for each in await system.list("pods", "app.kubernetes.io/component=gateway"):
        for port in pages:
            path = f"/api/v1/namespaces/{system.name}/pods/{each['metadata']['name']}:{port}/proxy/metrics"
            pages[port] += (await system.kubectl("get", "--raw", path)).out
    assert [("hivelet_model_usd_total" in page, blue.name in page) for page in pages.values()] == [
        (True, False),
        (True, True),
    ]
    closed = (await system.get("networkpolicy/hivelet-gateway"))["spec"]["ingress"]
    assert [bool(each.get("from")) for each in closed if each["ports"][0]["port"] == 9090] == [True]
    rows = map(json.loads, (await command("usage", "-A", "--by", "model,user", "--json")).out.splitlines())
    spent = {row["namespace"]: row for row in rows if row["namespace"] in (red.name, blue.name)}
    assert (spent[red.name]["user"], spent[red.name]["model"], spent[red.name]["usd"] <= 1) == ("ada", "company", True)
    assert sum(row["calls"] for row in spent.values()) == len(counted)
    assert sum(row["tokens"] for row in spent.values()) == sum(each["total_tokens"] for each in counted)
    assert "all namespaces" in (await command("usage", "-A", kubeconfig=ada)).err
    assert (await system.kubectl("get", "guardianpolicy/company", "--no-headers")).out.split()[-2] == "1"


async def test_the_troubleshooter_finds_why_a_pod_crashes_and_asks_before_a_change(space, tmp_path):
    await hivelet("init", folder := tmp_path / "ops", "--template", "kubernetes")
    text = (manifests := folder / "troubleshooter.yaml").read_text()
    manifests.write_text(text.replace("apiKeySecret: {name: model, key: apiKey}", "baseUrl: http://provider:8000/v1"))
    manifests.write_text(manifests.read_text().replace("openai/gpt-6-luna", "openai/scripted"))
    shop = pod("shop", ["python", "-c", CRASH])
    shop["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "dummy-password"}]
    await space.apply(shop, *program("provider", port=8000))
    forgetful = await command("deploy", folder, "-n", space.name, "--timeout", "8")
    assert 'serviceaccount "troubleshooter" not found' in forgetful.err
    await space.kubectl("apply", "-f", folder / "access.yaml")
    deployed = await command("deploy", folder, "-n", space.name)
    assert deployed.status == 0, deployed.out + deployed.err
    await space.ready("app=provider", 1)

    async def diagnosed():
        answer = await command("send", "troubleshooter", "Why is the shop down?", "-n", space.name)
        return "CrashLoopBackOff" in answer.out and answer.out

    found = await until(diagnosed, seconds=120, every=2)
    assert ("FATAL: DATABASE_URL is not set" in found, "Back-off" in found, "dummy-password" in found) == (
        True,
        True,
        False,
    )

    guessed = await command("send", "troubleshooter", "Inspect the pod `store`.", "-n", space.name)
    assert all(each in guessed.out for each in ("not found", "shop: ", "code 1", "FATAL: DATABASE_URL")), guessed.out

    await space.apply(resource("Run", "fix", agent="troubleshooter", input={"text": "Delete the pod."}))
    await space.reaches("run/fix", reason="InputRequired")
    assert await space.list("pods", "app=shop")
    question = json.loads((await command("approvals", "--json", "-n", space.name)).out)
    assert (await command("approve", question["id"], "-n", space.name)).status == 0
    assert (await space.ended("fix"))["result"] == "Deleted shop."
    await space.gone("pods", "app=shop")
    head, row = (line.split() for line in (await space.kubectl("get", "run/fix")).out.splitlines())
    assert ("TOKENS" in head, "330" in row) == (True, True)


KEEPS = """
@agent.task
async def main(ctx):
    Path("/data/kept").write_text("Kept.")
    return Path("/data/kept").read_text()
"""


async def test_an_agent_mounts_a_claim_if_its_author_could(space):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    template = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    template["containers"] = [{"name": "worker", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]
    keeper = agent("a", KEEPS, podTemplate={"spec": template})
    await space.bind("author", "viewer", to="--user=ann")
    assert "must be able to create pods" in (await space.apply(keeper, flags=["--as=ann"], check=False)).err
    await space.apply(native("PersistentVolumeClaim", "data", spec=claim), keeper, resource("Run", "r", agent="a"))
    assert (await space.ended("r"))["result"] == "Kept."
    await space.reaches("agent/a", status="True")
    head, row = (line.split() for line in (await space.kubectl("get", "agent/a")).out.splitlines())
    assert ("REPLICAS" in head, "1/1" in row) == (True, True)


async def test_a_login_has_its_authors_true_uid_and_extra(system):
    login = {"apiVersion": "access.hivelet.dev/v1alpha1", "kind": "Login", "metadata": {"generateName": "a"}}
    login["spec"] = {"user": "bob", "groups": ["system:authenticated"], "proof": "0" * 64}
    login["spec"] |= {"uid": "boss", "extra": {"oid": ["boss"]}}
    flags = ["--as=bob", "--as-uid=7", "--dry-run=server", "-o", "json", "-f", "-"]
    spec = json.loads((await system.kubectl("create", *flags, stdin=json.dumps(login))).out)["spec"]
    assert (spec["uid"], spec.get("extra", {})) == ("7", {})


async def test_a_port_that_the_api_server_cannot_reach_is_named(space):
    async def said():
        return (await command("runs", "list", "--platform-namespace", space.name)).err

    await space.apply(service("hivelet-gateway", 8443))
    assert "No gateway is ready" in await said()
    await space.apply(pod("hivelet-gateway", ["sleep", "600"]))
    await space.ready("app=hivelet-gateway", 1)

    async def named():
        return "The API server cannot reach port 8443" in await said()

    await until(named, every=0.5)
