"""A model is measured, chosen and learnt from, in a cluster."""

import pytest

from hivelet.resources.spec.choice import Scores
from tests.e2e.cluster import command, pod, service
from tests.support.manifests import ROOT, profile, rated, resource, swarm
from tests.support.waiting import until

ORACLE = (
    (ROOT / "tests/support/servers/oracle.py").read_text().replace("from tests.support.servers.model import calls", "")
)
MODEL = f"""{(ROOT / "tests/support/servers/model.py").read_text()}
{ORACLE}
import asyncio

async def main():
    async with serving_model("0.0.0.0", 8000) as model:
        def script(request):
            if request["model"] == "stuck":
                return asyncio.Future()
            if "Count." in request["messages"][-1]["content"] or len(request["messages"]) > 2:
                return '"seven"' if len(request["messages"]) == 2 else "7"
            probed = [each for each in model.requests if each["model"] == "probed"]
            return web.Response(status=503) if 4 <= len(probed) <= 6 else always_right(request)
        model.script = script
        await asyncio.Future()

asyncio.run(main())
"""


async def measured(space, name, **wanted):
    async def reached():
        status = (await space.get(f"capabilityprofile/{name}")).get("status", {})
        found = [each for each in status.get("conditions", []) if each["type"] == "Measured"]
        return found and wanted.items() <= found[0].items() and status

    return await until(reached, seconds=150, every=0.5)


async def test_a_measurement_outlasts_an_outage_and_its_scores_choose_and_learn(space):
    url, once = f"http://model.{space.name}.svc:8000/v1", {"swarm": "team", "nMin": 1, "nMax": 1}
    probed = profile(url, "probed", measure=once, cost={"inputPerMillion": 1, "outputPerMillion": 1})
    await space.apply(pod("model", ["python", "-c", MODEL], port=8000), service("model", 8000), swarm(tools=[]))
    await space.kubectl("create", "role", "profiles", "--verb=get,create", "--resource=capabilityprofiles")
    await space.kubectl("create", "rolebinding", "profiles", "--role=profiles", "--user=ann")
    assert "must be able to create runs" in (await space.apply(probed, flags=["--as=ann"], check=False)).err
    await space.kubectl("wait", "--for=condition=Ready", "pod/model", "--timeout=120s")
    await space.apply(probed, rated(url, "dear", 0.9, 10))
    await measured(space, "probed", status="False", reason="Denied")
    await space.apply(swarm(), profile(url, "stuck", measure=once))
    status = await measured(space, "probed", status="False", reason="ModelError")
    assert (len(status["measurement"]["probes"]), "capabilities" in status) == (3, False)

    stuck = (await measured(space, "stuck", reason="Running", message="0%, at instruction_following/easy"))[
        "measurement"
    ]
    await space.kubectl("delete", "capabilityprofile/stuck")
    status = await measured(space, "probed", status="True")
    assert (status["capabilities"], status["source"]) == (
        {each.alias: 1 for each in Scores.model_fields.values()},
        "measured",
    )
    assert status["measurement"]["result"]["samples"] == 21
    audit = (await command("audit", "-n", space.name, "--run", stuck["taskId"], "--json")).out
    assert '"cancel"' in audit

    task = {"id": "count", "instruction": "Count.", "output": {"type": "integer"}, "requires": {"reasoning": 0.8}}
    await space.apply(resource("Run", "count", swarm="team", plan=[task]))
    run = await space.ended("count")
    assert (run["result"], run["tasks"][1]["model"]) == (7, "probed")
    assert run["tasks"][1]["choice"]["ranking"] == [
        {"profile": "probed", "score": 1, "gaps": {}},
        {"profile": "dear", "score": 1, "gaps": {}, "answerChecks": ["source"]},
    ]
    await space.kubectl(
        "wait", "--for=jsonpath={.status.outcomes.structuredOutput}=1", "capabilityprofile/probed", "--timeout=60s"
    )
    status = (await space.get("capabilityprofile/probed"))["status"]
    assert (status["capabilities"]["structuredOutput"], status["capabilities"]["reasoning"]) == (0.9524, 1)
    assert (status["calls"], status["usdPerCall"]) == (2, pytest.approx(15e-6))
    assert "Best model: probed" in (await command("recommend", "math", "-n", space.name)).out
