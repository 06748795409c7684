"""Rounds in real pods, and an evaluation by someone who has only a kubeconfig."""

import json

from hivelet.base.yaml.text import yaml_text
from tests.e2e.cluster import command, kubeconfig_of
from tests.support.cli import hivelet
from tests.support.manifests import agent, swarm, write
from tests.support.waiting import until

PLANNER = """
@agent.task
async def main(ctx):
    first = {"id": "a", "tool": "run_python", "arguments": {"code": "1 / 0"}, "retries": 1}
    if "results" not in ctx.input:
        return [first]
    return [first | {"arguments": {"code": "print(42)"}}] if ctx.input["results"][0]["error"] else []
"""


async def test_a_swarm_that_adapts_is_evaluated_by_those_who_may(space, tmp_path):
    write(tmp_path, swarm(planner={"agent": "own", "rounds": 3}, approval="never"), agent("own", PLANNER))
    assert (done := await command("deploy", tmp_path, "-n", space.name)).status == 0, done.err
    (cases := tmp_path / "cases.yaml").write_text(yaml_text([{"name": "a", "expect": {"contains": "42"}}]))
    await space.bind("caller", "reader", to="--user=ann")
    flags = "eval", "--cases", cases, "--kubeconfig", await kubeconfig_of(tmp_path, "ann"), "-n", space.name, "--json"

    async def is_allowed():
        return "the verb" not in (await hivelet(*flags)).err

    refused = await hivelet(*flags)
    assert (refused.status, "the verb `evaluate`" in refused.err) == (1, True), refused
    await space.bind("evaluator", to="--user=ann")
    await until(is_allowed)
    done = await hivelet(*flags)
    assert (done.status, json.loads(done.out.splitlines()[-1])["passed"]) == (0, 1), done
