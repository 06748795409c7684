"""Approvals: a person allows or refuses an action."""

import hashlib
import json
import socket
import sys

import httpx
import jwt
import psutil
import pytest
import yaml
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import A2AError

from hivelet import HiveletError
from hivelet.guardian.grants import CallerInfo
from tests.support.a2a import connected, send
from tests.support.cli import HIVELET, alive, hivelet, started
from tests.support.engine import permit, use
from tests.support.local_mode import BOSS, TESTER
from tests.support.manifests import ECHO, ROOT, agent, policy, profile, python, rule, swarm, write
from tests.support.servers.model import calls
from tests.support.waiting import until

REFUNDS = """
@agent.task
async def main(ctx):
    return await ctx.tool("crm/refund", amount=150)
"""


def asking(actions="tool", name="ask", **approval):
    return rule(name, actions, "ask", approval=approval, message="Ask first.")


def chain(crm, **approval):
    def passing_to(name):
        return f"@agent.task\nasync def main(ctx):\n    return await ctx.call({name!r})"

    return [
        agent("top", passing_to("middle"), agents=["middle"]),
        agent("middle", passing_to("low"), agents=["low"]),
        agent("low", REFUNDS, tools=["crm/refund"], mcpServers=[crm.spec()]),
        policy(asking(**approval)),
    ]


async def answer(bench, id, by=BOSS, yes=True):
    question = (await bench.runs.view(id)).questions[0]
    return await bench.gateway.approvals_in(bench.catalog).answer(question.id, by, yes=yes)


async def test_the_support_example_holds_a_refund_over_100_for_finance(start, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = (ROOT / "examples/14-guardian/support.yaml").read_text().replace("localhost:8000", f"127.0.0.1:{port}")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    async with (
        started(ROOT / "examples/14-guardian/crm.py", port, program=sys.executable),
        start(*list(yaml.safe_load_all(text))[:2], profile(model.url)) as hive,
    ):
        await until(listens)

        async def refund(**amount):
            model.script = [calls("crm__refund", invoice="A-2", **amount), "Done."]
            return await hive.run("support", {"text": "Refund it."})

        assert (await refund(amount=100)).state == "completed"
        assert model.heard() == "Refunded 100. Invoice A-2: 150 paid."
        for amount, wrong in (({"amount": "150"}, '"150" is not of type "number"'), ({}, '"amount" is a required')):
            assert (await refund(**amount)).state == "completed"
            assert wrong in model.heard()
        run = await refund(amount=100.5)
        question = await hive.question(run.id)
        assert "Refunds over 100 need approval from finance." in question.text
        await hive.answer(question)
        assert (await hive.result(run.id)).result == "Done."
        assert model.heard() == "Refunded 100.5. Invoice A-2: 49.5 paid."


async def test_a_loose_schema_lets_no_odd_amount_past_the_rule(bench, crm):
    large = policy(rule("large", "tool", "ask", "args.amount > 100"))
    await bench.publish(agent("a", tools=["crm/credit"], mcpServers=[crm.spec()]), large)
    await bench.submit()
    lease = await bench.take()
    for key, args in enumerate([{"amount": "150"}, {}]):
        assert "cannot be evaluated" in (await bench.perform(use(lease, "crm/credit", str(key), **args))).error.message
    assert crm.calls == []


async def test_a_question_two_levels_down_reaches_the_caller(start, crm):
    async with start(*chain(crm, groups=["finance"])) as hive:
        url, vouch = f"{hive.started.url}/a2a/default/top", hive.started.tokens.keyring.issue_person_token
        async with connected(url, vouch(TESTER)) as caller, connected(url, vouch(BOSS)) as boss:
            task = await send(caller, "Go.")
            assert task.status.state == a2a.TASK_STATE_INPUT_REQUIRED
            assert "`low` wants to call `crm/refund` with:\n  amount: 150" in task.status.message.parts[0].text
            with pytest.raises(A2AError, match="403"):
                await send(caller, "yes", task_id=task.id)
            refused = await send(boss, "no", task_id=task.id)
            assert (refused.status.state, crm.calls) == (a2a.TASK_STATE_FAILED, [])

            task = await send(caller, "Again.")
            await hive.reaches(task.id, "low", "parked")
            assert (await send(boss, "yes", task_id=task.id)).artifacts[0].parts[0].text == "Refunded 150.0."
            with pytest.raises(A2AError, match="no open question"):
                await send(boss, "yes", task_id=task.id)
    assert crm.calls == [("refund", 150)]


async def test_an_expired_question_is_a_refusal(start, crm):
    async with start(*chain(crm, expiresSeconds=1)) as hive:
        id = await hive.submit("top")
        question = await hive.question(id)
        await hive.reaches(id, "top", "failed")
        assert "Nobody said yes before the question expired." in (await hive.result(id)).error.message
        with pytest.raises(HiveletError, match="no such open question"):
            await hive.answer(question)
        assert [record["outcome"] for record in await hive.audit(action="tool")] == ["ask", "expire"]
    assert crm.calls == []


async def test_each_rule_needs_its_own_group_and_nobody_approves_their_own_run(bench):
    rules = policy(asking(groups=["finance"]), asking(name="legal", groups=["legal"]))
    await bench.publish(agent("a", tools=["read_file"]), rules)
    id = await bench.submit()
    effect = permit(await bench.take())
    assert await bench.perform(effect) is None
    for person, why in (
        (CallerInfo(name="tester", groups=["finance"]), "other than"),
        (CallerInfo(name="x"), "someone in"),
    ):
        with pytest.raises(HiveletError, match=why):
            await answer(bench, id, person)
    assert [need.rule for need in await answer(bench, id)] == ["default/house/legal"]
    assert await bench.perform(effect) is None
    assert await answer(bench, id, CallerInfo(name="lawyer", groups=["legal"])) == []
    assert (await bench.perform(effect)).error is None


async def test_an_approval_covers_those_arguments_once(bench):
    await bench.publish(agent("a", tools=["read_file"]), policy(asking(allowRequester=True)))
    id = await bench.submit()
    lease = await bench.take()
    assert await bench.perform(permit(lease, path="a")) is None
    await answer(bench, id, TESTER)
    assert await bench.perform(permit(lease, path="b")) is None
    await answer(bench, id)
    assert (await bench.perform(permit(lease, path="b"))).error is None
    assert await bench.perform(permit(lease, key="1", path="b")) is None
    await bench.expire(lease)
    assert await bench.perform(permit(await bench.take(), path="b")) is None


@pytest.mark.parametrize("action", ["run", "tool"])
async def test_a_deny_rule_that_comes_during_the_wait_beats_the_approval(bench, action):
    reader = agent("a", tools=["read_file"])
    await bench.publish(reader, policy(asking(action)))
    id = await bench.submit()
    effect = action == "tool" and permit(await bench.take())
    assert not (effect and await bench.perform(effect))
    await bench.publish(reader, policy(asking(action), rule("never", action)))
    await answer(bench, id)
    outcome = await bench.perform(effect) if effect else (await bench.runs.view(id)).outcome
    assert "never" in outcome.error.message


@pytest.mark.parametrize(
    "waits",
    [
        "async with asyncio.TaskGroup() as group: group.create_task(ctx.tool('list_files'))",
        "for each in asyncio.as_completed([ctx.tool('list_files')]): await each",
        "await asyncio.wait([asyncio.create_task(ctx.tool('list_files'))])",
    ],
)
async def test_a_question_parks_its_task_however_it_is_awaited(start, waits):
    code = f"@agent.step\nasync def one(ctx):\n    {waits}"
    async with start(agent("a", code, tools=["list_files"]), policy(asking())) as hive:
        await hive.reaches(id := await hive.submit("a"), "a", "parked")
        await hive.answer(await hive.question(id))
        assert (await hive.result(id)).state == "completed"


async def test_a_whole_run_can_wait_before_it_starts(start):
    async with start(agent("a", ECHO), policy(asking("run"))) as hive:
        for yes, state in ((False, "rejected"), (True, "completed")):
            id = await hive.submit("a", {"text": "Hi"})
            await hive.answer(await hive.question(id), yes=yes)
            assert (await hive.result(id)).state == state


async def test_a_plan_waits_with_its_tools_models_and_highest_cost(start, model):
    priced = profile(model.url, cost={"inputPerMillion": 1, "outputPerMillion": 10})
    plan = [{"id": "one", "instruction": "Go.", "tools": ["write_file"]}]
    risky = policy(rule("writes", "plan", "audit", '"write_file" in plan.tools', risk=0.5))
    model.script = lambda request: "Done."

    def team(approval):
        return swarm(tools=["write_file"], approval=approval, budget={"tokens": 50_000, "usd": 2})

    async with start(team("always"), priced) as hive:
        id = await hive.submit("team", plan=plan)
        question = await hive.question(id)
        assert question.text.endswith("Tools: write_file\nModels: scripted\nHighest possible cost: $0.5000")
        assert (len((await hive.view(id)).tasks), model.requests) == (1, [])
        await hive.answer(question, TESTER)
        assert (await hive.result(id)).result == "Done."
        for approval, rules, state in (
            ("risky", policy(), "completed"),
            ("risky", risky, "input-required"),
            ("never", risky, "completed"),
            ("never", policy(asking("plan")), "input-required"),
        ):
            await hive.publish(team(approval), priced, rules)
            assert (await hive.run("team", plan=plan)).state == state


async def test_a_webhook_hears_of_a_question_in_a_signed_request(start, listener):
    async with start(swarm(), policy(asking("spawn", notify={"url": f"{listener.url}/hook"}))) as hive:
        question = await hive.question(await hive.submit("team", plan=[python("one", "pass")]))
        ((_, headers, body),) = await until(lambda: listener.requests)
        async with httpx.AsyncClient() as http:
            keys = jwt.PyJWKSet.from_dict((await http.get(f"{hive.started.url}/.well-known/jwks.json")).json())
    token = headers["Hivelet-Signature"]
    claims = jwt.decode(token, keys[jwt.get_unverified_header(token)["kid"]], audience=f"{listener.url}/hook")
    assert claims["sha256"] == hashlib.sha256(body).hexdigest()
    assert (json.loads(body)["id"], json.loads(body)["text"]) == (question.id, question.text)


async def test_the_command_line_finds_dev_and_a_question_outlives_a_kill(tmp_path, crm):
    command = ("dev", write(tmp_path, *chain(crm, groups=["finance"])[2:]), "--port", "0")
    options = {"cwd": tmp_path, "env": {"HIVELET_TOKEN": "mine"}}
    async with started(*command, **options, program=HIVELET) as process:
        async with connected((await process.stdout.readline()).decode().strip(), "mine") as client:
            runs = [(await send(client, text)).id for text in "abc"]
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    await until(lambda: not alive(family))
    assert "No `hivelet dev` runs here" in (await hivelet("approvals", **options)).err

    async with started(*command, **options) as process:
        await process.stdout.readline()
        assert "Waits for someone in finance, not the caller" in (await hivelet("approvals", **options)).out
        listed = map(json.loads, (await hivelet("approvals", "--json", **options)).out.splitlines())
        ids = {question["run"]: question["id"] for question in listed}
        assert (await hivelet("deny", ids[runs[0]], **options)).out == "Denied.\n"
        assert (await hivelet("cancel", runs[1], **options)).out == f"{runs[1]}: canceled\n"
        assert "no such open question" in (await hivelet("approve", ids[runs[1]], **options)).err
        assert (await hivelet("approve", ids[runs[2]], **options)).out == "Approved.\n"
        assert await until(lambda: crm.calls) == [("refund", 150)]
