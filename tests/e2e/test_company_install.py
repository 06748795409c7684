"""A new install in a cluster that is strict in all the ordinary ways, with a front for staff."""

import json
import os
import random
import uuid

import httpx
import pytest
import yaml

from hivelet_operator.pki.certificates import for_service
from tests.e2e.cluster import COMPONENT, SYSTEM, Namespace, chart, command, gateway, install, run
from tests.e2e.mutators import builder_gains_nothing, mutator
from tests.e2e.programs.mutator import UPSTREAM
from tests.support.cli import hivelet
from tests.support.manifests import agent, native, python, resource, swarm
from tests.support.waiting import until

pytestmark = pytest.mark.alone
BOUNDS = [
    native("LimitRange", "bounds", spec={"limits": [{"type": "Container", "min": {"cpu": "25m", "memory": "96Mi"}}]}),
    native("ResourceQuota", "bounds", spec={"hard": {"limits.cpu": "20", "limits.memory": "20Gi"}}),
]
DENY_ALL = native(
    "NetworkPolicy",
    "deny-all",
    apiVersion="networking.k8s.io/v1",
    spec={"podSelector": {}, "policyTypes": ["Ingress", "Egress"]},
)
LOOKS = "import json, os\nprint(json.dumps([os.getuid(), os.environ.get('HTTPS_PROXY')]))"
TRUSTS = """
import ssl, pandas

@agent.task
async def main(ctx):
    names = repr(ssl.create_default_context().get_ca_certs())
    return [os.getuid(), os.environ["REGION"], "company authority" in names, pandas.__name__]
"""


async def uninstall(system):
    await run("helm", "uninstall", "hivelet", "-n", SYSTEM, "--wait")
    await system.kubectl("delete", "limitrange,resourcequota,persistentvolumeclaims,leases", "--all")
    await system.kubectl("delete", "secrets", "--all")


@pytest.fixture
async def strict(system, space):
    """Yields the user id that the cluster assigns. Redis's files belong to that user, so the install is removed too."""
    await uninstall(system)
    await (home := Namespace(f"company-{uuid.uuid4().hex[:8]}")).create()
    async with mutator(home, user := random.randrange(1_000_000_000, 1_001_000_000)) as does:
        await does("company", system, space)
        await system.apply(*BOUNDS)
        await space.apply(*BOUNDS, DENY_ALL)
        yield user
        print((await system.kubectl("logs", "-l", f"{COMPONENT}=gateway", "--tail=20", check=False)).out)
        await uninstall(system)
    await home.kubectl("delete", "namespace", home.name, "--wait=false")


@pytest.mark.usefixtures("package_index")
async def test_a_swarm_runs_in_a_cluster_with_every_ordinary_restriction(strict, system, space, tmp_path):
    own = {"resources": {"requests": {"cpu": "50m"}, "limits": {"cpu": "1"}}}
    values = dict.fromkeys(("operator", "guardian", "redis"), own) | {"runAsUser": "none"}
    values["gateway"] = own | {"extraEnv": [{"name": "TEAM", "value": "ml"}], "podAnnotations": {"a": "b"}}
    values["privateCa"] = for_service("company", "ca")["ca.crt"].decode()
    values["ingress"] = {"enabled": True, "host": "agents.example.com", "tlsSecret": "certificate"}
    values["oidc"] = {"issuer": "https://login.example.com", "clientId": "console", "clientSecret": {"name": "sso"}}
    (file := tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    await system.apply(native("Secret", "sso", stringData={"clientSecret": "dummy"}))
    await install(f"image.repository={UPSTREAM}{os.environ['HIVELET_E2E_IMAGE'].rsplit(':', 1)[0]}", values=file)
    await run("helm", "test", "hivelet", "-n", SYSTEM)

    plan = [python("zombie", LOOKS), {"id": "agent", "agent": "a"}]
    team = swarm(agents=["a"], zombies={"warm": 1})
    await space.apply(team, agent("a", TRUSTS, requirements=["pandas"]), resource("Run", "r", swarm="team", plan=plan))
    await space.reaches("swarm/team", status="True")
    result = (await space.ended("r"))["result"]
    assert (json.loads(result["zombie"]["stdout"]), result["agent"]) == (
        [strict, None],
        [strict, "north", True, "pandas"],
    )
    zombie, *_ = await until(space.zombies, every=0.3)
    assert zombie["metadata"]["labels"]["cost-center"] == "42"
    await builder_gains_nothing(space, zombie)

    # The test cluster does not enforce NetworkPolicies, so this checks only that each pod has a way out.
    policies = [each["spec"] for each in await space.list("networkpolicies") if each["spec"].get("egress")]
    for labels in (each["metadata"]["labels"] for each in await space.list("pods")):
        assert any(each["podSelector"]["matchLabels"].items() <= labels.items() for each in policies), labels

    (rule,) = (await system.get("ingress/hivelet"))["spec"]["rules"]
    port = rule["http"]["paths"][0]["backend"]["service"]["port"]["number"]
    key = (await command("keys", "create", "ci", "-n", space.name)).out.strip()
    async with gateway(port=port) as url, httpx.AsyncClient(base_url=url) as http:
        assert [(await http.get(path)).status_code for path in ("/metrics", "/internal/namespaces")] == [404, 404]
        assert (await http.get("/auth/status")).json() == {"sso": True, "signedIn": False}
        sent = await hivelet("send", "a", "Hi", "--json", "--url", url, env={"HIVELET_TOKEN": key})
        assert sent.run["result"] == result["agent"], sent.err


async def test_the_chart_renders_for_openshift_and_for_the_gateway_api():
    settings = chart("httpRoute.enabled=true,httpRoute.host=a.example.com,httpRoute.parentRefs[0].name=public")
    text = (await run("helm", "template", *settings, "--api-versions", "security.openshift.io/v1")).out
    (route,) = [each for each in yaml.safe_load_all(text) if each and each["kind"] == "HTTPRoute"]
    assert route["spec"]["rules"][0]["backendRefs"] == [{"name": "hivelet-gateway", "port": 8081}]
    assert ("runAsUser:" in text, "fsGroup:" in text) == (False, False)
