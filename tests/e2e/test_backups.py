"""One namespace comes back alone: from its archive, and from a backup."""

import json
import zipfile

from tests.e2e.cluster import Namespace, command, kubeconfig_of, run
from tests.support.cli import hivelet
from tests.support.manifests import agent, native, resource
from tests.support.waiting import until

ASKS = agent(
    "a",
    """
@agent.task
async def main(ctx):
    return f"{await ctx.ask('Which?')} {os.environ.get('WORD')}"
""",
)
ASKING = resource("Run", "asks", agent="a")


async def lines(*args, **options):
    done = await command(*args, "--json", **options)
    assert done.status == 0, done.out + done.err
    return [json.loads(line) for line in done.out.splitlines()]


async def delete(space):
    """Returns its archive."""
    await space.kubectl("delete", "namespace", space.name, "--timeout=90s")
    return (await until(lambda: lines("archives", "list", "-n", space.name), every=0.5))[-1]


async def test_an_administrator_gives_a_deleted_namespaces_state_to_the_new_one(space, tmp_path):
    await space.apply(ASKS, ASKING)
    await space.reaches("run/asks", reason="InputRequired")
    archive = await delete(space)
    assert "kubectl create namespace" in (await command("archives", "restore", space.name)).err
    await space.create()
    await space.apply(ASKS)
    await space.reaches("agent/a", status="True")
    assert await lines("approvals", "-n", space.name) == []

    # All rights in the new namespace are not enough.
    ann = await kubeconfig_of(tmp_path, who := f"ann-{space.name}")
    await space.kubectl("create", "rolebinding", "all", "--clusterrole=cluster-admin", f"--user={who}")
    for args in (["list"], ["restore", space.name], ["purge", archive["id"]]):
        refused = await command("archives", *args, kubeconfig=ann)
        assert (refused.status, "hivelet-administrator" in refused.err) == (1, True), refused.err
    await run("kubectl", "create", "clusterrolebinding", who, "--clusterrole=hivelet-administrator", f"--user={who}")
    (given,) = await lines("archives", "restore", space.name, kubeconfig=ann)
    await lines("archives", "purge", given["replaced"], kubeconfig=ann)
    await run("kubectl", "delete", "clusterrolebinding", who)

    # The operator looks for runs whose Run is gone whenever one is deleted.
    await space.apply(resource("Run", "other", agent="a"))
    await space.reaches("run/other", reason="InputRequired")
    await space.kubectl("delete", "run/other")

    async def only_the_old():
        return len(found := await lines("approvals", "-n", space.name)) == 1 and found[0]

    question = await until(only_the_old, every=0.5)
    await lines("answer", question["id"], "This", "-n", space.name)

    async def completed():
        return (await lines("runs", "show", question["run"], "-n", space.name))[0]["state"] == "completed"

    await until(completed, every=0.5)
    done = [(each["action"], each["caller"]) for each in await lines("audit", "-n", space.name)]
    assert done[1:4] == [("archive", "operator"), ("restore", who), ("purge", who)]
    assert await lines("archives", "list", "-n", space.name) == []


async def test_a_deployed_agent_is_restored_alone_and_its_waiting_runs_go_on(space, tmp_path):
    neighbour, file = Namespace(f"{space.name}-next"), tmp_path / "backup.zip"
    await neighbour.create()
    await hivelet("init", tmp_path / "desk", "--template", "desk")
    env = [{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "word", "key": "it"}}}]
    secrets = [native("Secret", name, stringData={"it": "one"}) for name in ("word", "unrelated")]
    await space.apply(*secrets, {**ASKS, "spec": {**ASKS["spec"], "env": env}}, ASKING)
    await neighbour.apply(ASKS)
    await lines("deploy", tmp_path / "desk", "-n", space.name)
    (refund,) = await lines("send", "billing", "Refund A-2", "--no-wait", "-n", space.name)

    async def both_wait():
        return len(found := await lines("approvals", "-n", space.name)) == 2 and found

    await until(both_wait, every=0.5)
    await space.reaches("run/asks", reason="InputRequired")
    await lines("backup", file, "-n", space.name)
    with zipfile.ZipFile(file) as opened:
        assert list(json.loads(opened.read("signing-keys.json"))) == ["public.json"]
    await neighbour.apply(ASKING)
    await neighbour.reaches("run/asks", reason="InputRequired")
    await lines("archives", "purge", (await delete(space))["id"])

    assert (await lines("restore", file, "-n", space.name))[0]["problems"] == []
    assert "had this backup's state already" in (await command("restore", file)).out
    assert [each["metadata"]["name"] for each in await space.list("secrets")] == ["word"]
    (code,) = await space.list("configmaps", "hivelet.dev/code-of")
    billing = await space.reaches("agent/billing", status="True")
    assert code["metadata"]["ownerReferences"][0]["uid"] == billing["metadata"]["uid"]
    for question in await both_wait():
        reply = ["answer", question["id"], "This"] if question["words"] else ["approve", question["id"]]
        await lines(*reply, "-n", space.name)
    assert (await space.ended("asks"))["result"] == "This one"

    async def refunded():
        return "Refunded" in (await command("runs", "show", refund["id"], "-n", space.name)).out

    await until(refunded, every=0.5)
    assert "are whole" in (await command("audit", "--verify", "-n", space.name)).out
    assert len(await lines("approvals", "-n", neighbour.name)) == 1

    # A later deploy can still take a field away.
    manifests = tmp_path / "desk/desk.yaml"
    manifests.write_text(manifests.read_text().replace("  description: The billing desk.\n", ""))
    await lines("deploy", tmp_path / "desk", "--timeout", 0, "-n", space.name)
    assert not (await space.get("swarm/desk"))["spec"].get("description")
    await neighbour.kubectl("delete", "namespace", neighbour.name, "--wait=false")
