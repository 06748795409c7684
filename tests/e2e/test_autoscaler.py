"""The gateways' autoscaler. The cluster has no metrics-server, so a test scales in the autoscaler's place."""

import pytest
import yaml

from tests.e2e.cluster import COMPONENT, chart, install, run
from tests.support.manifests import ECHO, agent, resource

ENABLED = "gateway.autoscaling.enabled=true"
GATEWAYS = "deployment/hivelet-gateway"


async def rendered(*settings):
    """Returns the specs of the gateways' Deployment and of their autoscaler."""
    found = filter(None, yaml.safe_load_all((await run("helm", "template", *chart(*settings))).out))
    own = {each["kind"]: each.get("spec") for each in found if each["metadata"]["name"] == "hivelet-gateway"}
    return own["Deployment"], own.get("HorizontalPodAutoscaler")


async def test_without_an_autoscaler_the_chart_sets_the_replicas(system):
    for settings, replicas in ((["gateway.replicas=3"], 3), ([ENABLED, "gateway.replicas=0"], 0)):
        deployment, autoscaler = await rendered(*settings)
        assert (deployment["replicas"], autoscaler) == (replicas, None)


async def test_the_autoscaler_follows_the_values_and_lets_each_gateway_drain(system):
    settings = ("gateway.replicas=3", "gateway.autoscaling.targetMillicores=500", "gateway.drainSeconds=100")
    deployment, autoscaler = await rendered(ENABLED, *settings)
    assert "replicas" not in deployment
    assert (autoscaler["minReplicas"], autoscaler["maxReplicas"]) == (3, 8)
    assert autoscaler["metrics"][0]["containerResource"]["target"] == {"type": "AverageValue", "averageValue": "500m"}
    grace = deployment["template"]["spec"]["terminationGracePeriodSeconds"]
    assert autoscaler["behavior"]["scaleDown"]["policies"] == [{"type": "Pods", "value": 1, "periodSeconds": grace}]
    for setting, said in (("gateway.replicas=9", "at least"), ("gateway.autoscaling.targetMillicores=1000", "900")):
        done = await run("helm", "template", *chart(ENABLED, setting), check=False)
        assert (done.status, said in done.err) == (1, True), done.err


@pytest.mark.alone
async def test_an_upgrade_keeps_the_number_of_gateways_that_the_cluster_has(space, system):
    async def upgrade(*flags):
        """Upgrades without forcing conflicts, and returns the replicas. It fails if they change even briefly."""
        before = await system.get(GATEWAYS)
        await run("helm", "upgrade", *chart(ENABLED), "--wait", *flags)
        after = await system.get(GATEWAYS)
        assert after["metadata"]["generation"] == before["metadata"]["generation"]
        return after["spec"]["replicas"]

    await install()
    try:
        assert [await upgrade(), await upgrade()] == [2, 2]
        await system.kubectl("wait", "--for=condition=ScalingActive=False", "hpa/hivelet-gateway", "--timeout=60s")
        await system.kubectl("scale", GATEWAYS, "--replicas=3")
        assert [await upgrade(), await upgrade("--server-side=false")] == [3, 3]
        await system.kubectl("scale", GATEWAYS, "--replicas=1")
        await system.kubectl("wait", "--for=jsonpath={.spec.replicas}=2", GATEWAYS, "--timeout=60s")
        await system.ready(f"{COMPONENT}=gateway", 2)
        await space.apply(agent("a", ECHO), resource("Run", "r", agent="a", goal="Hi"))
        assert (await space.ended("r"))["status"] == "True"
    finally:
        await run("helm", "upgrade", *chart(), "--wait", "--server-side=true", "--force-conflicts")
    assert await system.list("horizontalpodautoscalers") == []
