"""A skill's way from a folder to the model and the sandbox of an agent in a cluster."""

from tests.e2e.cluster import command, pod, service
from tests.support.manifests import ROOT, profile, resource, write
from tests.support.skills import BINARY, FORMS, skill_md, write_skill

MODEL = (
    (ROOT / "tests/support/servers/model.py").read_text()
    + """
import asyncio

def script(body):
    steps = [calls("read_skill", id="forms"), calls("run_shell", command="python skills/forms/scripts/add.py")]
    heard = [str(each["content"]) for each in body["messages"] if each["role"] in ("system", "tool")]
    return steps[len(heard) - 1] if len(heard) <= len(steps) else " ".join(heard)

async def main():
    async with serving_model("0.0.0.0", 8000) as model:
        model.script = script
        await asyncio.Future()

asyncio.run(main())
"""
)


async def test_deploy_ships_a_skill_that_the_model_reads_and_the_sandbox_runs(space, tmp_path):
    clerk = resource("Agent", "clerk", skills=[FORMS], sandbox={})
    scripted = profile(f"http://model.{space.name}.svc:8000/v1")
    await space.apply(pod("model", ["python", "-c", MODEL], port=8000), service("model", 8000), scripted, clerk)
    await space.reaches("agent/clerk", status="False", reason="SkillMissing")
    await space.kubectl("wait", "--for=condition=Ready", "pod/model", "--timeout=120s")
    write(tmp_path, clerk)

    for run, description, body in (
        ("one", "Fills in forms.", "Use blue ink."),
        ("two", "Signs forms.", "Use red ink."),
    ):
        write_skill(tmp_path, {"SKILL.md": skill_md(description, body)})
        done = await command("deploy", tmp_path, "-n", space.name)
        assert done.status == 0, done.out + done.err
        (shipped,) = await space.list("configmaps", "hivelet.dev/code-of")
        assert shipped["metadata"]["ownerReferences"][0]["name"] == "clerk"
        await space.apply(resource("Run", run, agent="clerk", goal="Go."))
        result = (await space.ended(run))["result"]
        for expected in (f"- forms: {description}", body, str(sum(BINARY))):
            assert expected in result
