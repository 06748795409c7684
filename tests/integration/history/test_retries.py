"""What a retry keeps, and what it does again."""

import httpx
import pytest

from hivelet import HiveletError
from tests.support.local_mode import BOSS, retried
from tests.support.manifests import agent, policy, profile, rule, swarm

CODE = """
def fixed(name="fixed"):
    return Path(os.environ["MARKS"], name).exists()

def flaky(ctx, name="fixed"):
    with open(ctx.files / "outputs" / "rows", "a") as rows:
        rows.write("row ")
    assert fixed(name)

@agent.task(name="drafts")
async def drafts(ctx):
    await ctx.step(note, "/".join(await asyncio.gather(ctx.invoke("a"), ctx.invoke("b"))))
    await ctx.sleep(0.01)
    assert (said := await ctx.invoke("c")) == "Right."
    return said

@agent.task(name="shifts")
async def shifts(ctx):
    if fixed():
        await ctx.step(note, "added")
    await ctx.step(note, "paid")
    await ctx.step(flaky, ctx, "twice")

@agent.task(name="personal")
async def personal(ctx):
    await ctx.invoke("Hi", thread="ours")
    await ctx.step(flaky, ctx)

@agent.task
async def main(ctx):
    await ctx.step(note, ctx.input["text"])
    assert ctx.input["text"] == "pay" or fixed()
"""


async def test_only_the_replies_that_nothing_followed_are_asked_again(start, model):
    model.script = ["One.", "One.", "Wrong.", "Right.", "Hello."]
    async with start(agent("a", CODE), profile(model.url)) as hive:
        assert (await retried(hive, await hive.run("a", entry="drafts"))).result == "Right."
        assert (hive.notes(), len(model.requests)) == (["One./One."], 4)
        with pytest.raises(HiveletError, match="who alone may retry"):
            await retried(hive, await hive.run("a", entry="personal"), BOSS)


async def test_a_step_is_kept_though_the_code_moved_it_and_a_failed_steps_files_are_not(start):
    async with start(agent("a", CODE)) as hive:
        run = await hive.run("a", entry="shifts")
        for mark in ("fixed", "twice"):
            hive.open(mark)
            run = await retried(hive, run)
        assert (hive.notes(), await hive.files(run.id)) == (["paid", "added"], {"rows": b"row "})


async def test_a_retry_that_the_guardian_stops_forgets_nothing(start):
    plan = [
        {"id": "a", "agent": "a", "input": {"text": "pay"}},
        {"id": "b", "agent": "a", "input": {"text": "ship"}, "dependsOn": ["a"]},
    ]
    async with start(*(documents := (agent("a", CODE), swarm(agents=["a"])))) as hive:
        run = await hive.run("team", plan=plan)
        await hive.publish(*documents, policy(rule("stop", "plan")))
        run = await retried(hive, run)
        assert run.error.reason == "Denied"
        await hive.publish(*documents)
        hive.open("fixed")
        assert ((await retried(hive, run)).state, hive.notes()) == ("completed", ["pay", "ship"])


async def test_a_laptops_owner_retries_what_its_own_token_has_sent_and_answered(start):
    code = """
    @agent.task
    async def main(ctx):
        answer = await ctx.ask("Which?")
        return Path(os.environ["MARKS"], answer).read_text()
    """
    async with start(agent("a", code)) as hive, hive.client() as client, httpx.AsyncClient() as http:
        failed = await client.answer(await client.send("a", "Hi"), "fixed")
        (hive.folder / "fixed").write_text("Done.")
        headers = {"Authorization": f"Bearer {hive.started.tokens.owner_token}"}
        reply = await http.post(f"{hive.started.url}/api/default/runs/{failed.id}/retry", headers=headers)
        assert (failed.state, (await hive.result(reply.json()["id"])).result) == ("failed", "Done.")
