"""Every pod that Hivelet makes fits its namespace's bounds, and has a way out under default-deny."""

import pytest
from kubernetes.utils.quantity import parse_quantity

from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.cluster.constraints import with_name_servers
from hivelet_operator.render import children, services
from hivelet_operator.render.network import NamespaceNetwork
from hivelet_operator.render.resources import bounds_of
from hivelet_operator.settings import NetworkSettings, PlatformSettings
from tests.support.manifests import ECHO, agent, resource, swarm

PACKAGES = {"to": [{"ipBlock": {"cidr": "10.9.0.0/24"}}]}
NETWORK = NetworkSettings(dns=[], packages=[PACKAGES])
API_SERVER = {"endpoints": [{"addresses": ["10.0.0.1"]}], "ports": [{"port": 6443}]}
DENY = {"metadata": {}, "spec": {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}}


def parsed(document):
    return KINDS[document["kind"]].model_validate({**document, "metadata": {**document["metadata"], "uid": "1"}})


def platform(**settings):
    return PlatformSettings(namespace="system", image="hivelet:1", **settings)


def everything(settings):
    """Returns the children of a Swarm, an Agent and a ToolServer, and a zombie's pod."""
    team, own = parsed(swarm()), agent("a", ECHO, podTemplate={"spec": {"serviceAccountName": "reader"}})
    found = [*children.swarm_children(team, settings), *children.agent_children(parsed(own), settings)]
    found += services.tool_server_children(parsed(resource("ToolServer", "t", command=["uvx", "x"])), settings)
    return [*found, children.zombie_pod(team, team.spec.zombies, settings)]


def pods(settings):
    found = (each["spec"]["template"] if each["kind"] == "Deployment" else each for each in everything(settings))
    return {
        each["metadata"]["labels"]["hivelet.dev/role"]: each["spec"]
        for each in found
        if "containers" in each.get("spec", {})
    }


@pytest.mark.parametrize(
    "limit",
    [
        {"min": {"cpu": "250m", "memory": "1Gi"}},
        {"max": {"cpu": "200m", "memory": "256Mi"}},
        {"min": {"cpu": "2"}, "maxLimitRequestRatio": {"cpu": "2", "memory": "1"}},
        {},
    ],
)
def test_every_pod_fits_a_limit_range_and_a_quota_on_limits(limit):
    quota = {"spec": {"hard": {"limits.cpu": "20", "limits.memory": "20Gi"}}}
    found = pods(platform(bounds=bounds_of([{"spec": {"limits": [{"type": "Container", **limit}]}}], [quota])))
    assert len(found) == 6
    for spec in found.values():
        for name in ("cpu", "memory"):
            asked, most = (
                parse_quantity(spec["containers"][0]["resources"][part][name]) for part in ("requests", "limits")
            )
            low, high, ratio = (
                parse_quantity(limit.get(field, {}).get(name, default))
                for field, default in (("min", 0), ("max", "1Ti"), ("maxLimitRequestRatio", 1000))
            )
            assert low <= asked <= most <= min(high, asked * ratio)


def test_a_swarms_own_resources_are_kept():
    team = parsed(swarm(resources={"requests": {"memory": "2Gi"}}))
    found = [each for each in children.swarm_children(team, platform()) if each["kind"] == "Deployment"]
    amounts = [each["spec"]["template"]["spec"]["containers"][0]["resources"] for each in found]
    assert [(each["requests"]["memory"], each["limits"]["memory"]) for each in amounts] == [("2Gi", "2Gi")] * 3


def test_with_no_user_the_cluster_chooses_one():
    assert not [spec for spec in pods(platform(run_as_user="none")).values() if "runAsUser" in spec["securityContext"]]


def test_only_pods_that_call_other_hosts_get_the_proxy():
    found = pods(platform(outbound_variables={"HTTPS_PROXY": "http://proxy:3128"}))
    given = {
        role
        for role, spec in found.items()
        if any(each["name"] == "HTTPS_PROXY" for each in spec["containers"][0]["env"])
    }
    assert (len(given), "agent" in given, "zombie" in given) == (2, True, False)


def test_under_default_deny_each_pod_may_reach_what_it_needs(tmp_path):
    (resolver := tmp_path / "resolv.conf").write_text("search svc\nnameserver 169.254.20.10\n")
    settings = platform(network=with_name_servers(NETWORK, resolver))

    def reached(rule):
        peer = rule["to"][0]
        return (
            peer["ipBlock"]["cidr"]
            if "ipBlock" in peer
            else peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"]
        )

    found = NamespaceNetwork([DENY], API_SERVER).egress_policies(everything(settings), settings)
    usual = ["gateway", "169.254.20.10/32"]
    assert [list(map(reached, each["spec"]["egress"])) for each in found] == [
        usual,
        usual,
        [*usual, "guardian", "10.0.0.1/32"],
        [*usual, "10.0.0.1/32"],
        [*usual, "10.9.0.0/24"],
    ]


def test_a_pod_that_nothing_restricts_keeps_its_egress():
    settings = platform(network=NETWORK)
    other = {"metadata": {}, "spec": {**DENY["spec"], "podSelector": {"matchLabels": {"app": "web"}}}}
    own = [each for each in everything(settings) if each["kind"] == "NetworkPolicy"]
    assert NamespaceNetwork([other, *own], API_SERVER).egress_policies(everything(settings), settings) == []
