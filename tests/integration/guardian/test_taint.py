"""One rule stops "read the web, then send mail"."""

from tests.support.engine import call, use
from tests.support.manifests import agent, policy, python, rule, swarm

NO_MAIL = policy(rule("no-mail", "tool", when='run.tainted && tool == "crm/send_mail"'))


def rights(crm):
    return {"tools": ["crm/*"], "mcpServers": [crm.spec(untrusted=["fetch"])]}


async def test_taint_follows_inputs_down_and_results_up_and_outlives_a_worker(bench, crm):
    await bench.publish(*(agent(name, agents=["b"], **rights(crm)) for name in "ab"), NO_MAIL)
    keys = iter(map(str, range(100)))

    async def may_mail(lease, *worker):
        return (await bench.perform(use(lease, "crm/send_mail", next(keys), to="x"), *worker)).error is None

    async def child_of(lease):
        await bench.perform(call(lease, key=next(keys)))
        return await bench.take("b")

    await bench.submit()
    root = await bench.take()
    reader, sibling = await child_of(root), await child_of(root)
    await bench.perform(use(reader, "crm/find_invoice", next(keys), id="1"), "b")
    assert await may_mail(reader, "b")
    await bench.perform(use(reader, "crm/fetch", next(keys)), "b")
    assert [await may_mail(reader, "b"), await may_mail(root)] == [False, True]
    await bench.finish(reader, "b")
    await bench.expire(root)
    root = await bench.take()
    later = await child_of(root)
    assert [await may_mail(root), await may_mail(later, "b"), await may_mail(sibling, "b")] == [False, False, True]
    await bench.submit()
    assert await may_mail(await bench.take())


async def test_in_a_plan_taint_follows_the_dependencies(start, crm):
    def mail(id, *after):
        return {"id": id, "tool": "crm/send_mail", "arguments": {"to": id}, "dependsOn": list(after)}

    plan = [{"id": "read", "tool": "crm/fetch"}, python("pass_on", "pass", dependsOn=["read"])]
    plan += [{"id": "slow", "tool": "crm/slow"}, mail("clean", "slow")]
    given = rights(crm)
    async with start(swarm(tools=[*given.pop("tools"), "run_python"], zombies=given), NO_MAIL) as hive:
        id = await hive.submit("team", plan=plan)
        await hive.reaches(id, "pass_on", "completed")
        crm.gate.set()
        assert (await hive.result(id)).state == "completed"
        run = await hive.run("team", plan=[*plan[:2], mail("tainted", "pass_on")])
        assert "no-mail" in run.error.message
    assert [to for name, to in crm.calls if name == "send_mail"] == ["clean"]
