"""Which model a task gets, who steps in, and what is learnt."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from hivelet.protocol.worker.effects import RateReply
from tests.support.cli import hivelet, started
from tests.support.engine import HEADER, complete
from tests.support.manifests import ECHO, agent, policy, profile, rated, rule, swarm, write
from tests.support.servers.model import asked, calls

INVOKING = """
from hivelet.capabilities import TaskProfile

@agent.task
async def main(ctx):
    value = await ctx.invoke("Count.", model=TaskProfile({"structured_output": 0.8}), output=int)
    if ctx.input:
        note("answered")
        await gate("go")
    return value
"""


def three(url):
    return [rated(url, "large", 0.95, 10), rated(url, "small", 0.5, 0.1), rated(url, "medium", 0.8, 1)]


def limited(seconds):
    return web.json_response({"error": {"message": "Slow down."}}, status=429, headers={"Retry-After": str(seconds)})


async def test_the_planner_names_needs_and_each_task_gets_the_cheapest_model_that_meets_them(start, model):
    tasks = [
        {"id": "greet", "instruction": "Greet.", "requires": {"instructionFollowing": 0.3}},
        {"id": "prove", "instruction": "Prove it.", "requires": {"reasoning": 0.9}, "dependsOn": ["greet"]},
        {"id": "sum", "instruction": "Sum up.", "dependsOn": ["prove"]},
    ]
    model.script = [{"tasks": tasks}, "Hello.", "Proven.", "Done."]
    async with start(
        swarm(tools=[], zombies={"model": {"checkAnswers": False}}, planner={"rounds": 1}), *three(model.url)
    ) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.result, asked(model)) == ("Done.", ["medium", "small", "large", "large"])
    assert "instructionFollowing" in json.dumps(model.requests[0]["response_format"])
    planner, greet, prove, _ = (task.choice for task in run.tasks[1:])
    assert planner.reason == "`medium` is the cheapest of the 2 models that meet the planner's needs."
    assert [each.profile for each in greet.ranking] == ["small", "medium", "large"]
    assert prove.plain() == {
        "ranking": [
            {"profile": "large", "score": 1, "gaps": {}},
            {"profile": "medium", "score": 0.9, "gaps": {"reasoning": 0.1}},
            {"profile": "small", "score": 0.6, "gaps": {"reasoning": 0.4}},
        ],
        "reason": "`large` alone meets the task's needs.",
    }


async def test_a_manifest_chooses_by_needs_weights_preference_and_ceilings(bench, model):
    model.script = lambda request: "Hi"
    large, small, medium = three(model.url)
    large["spec"]["secondsPerCall"], small["spec"]["secondsPerCall"], medium["spec"]["secondsPerCall"] = 1, 30, 20
    coder = rated(model.url, "coder", 0.1, 50, codeGeneration=1)
    needs = {"codeGeneration": 1, "planning": 1}
    for choice, expected in [
        (None, "large"),
        ({"prefer": "cheapest"}, "small"),
        ({"requires": {"planning": 0.7}}, "medium"),
        ({"requires": {"planning": 0.7}, "prefer": "fastest"}, "large"),
        ({"requires": {"planning": 0.4}, "maxSecondsPerCall": 25}, "medium"),
        ({"maxUsdPerCall": 0.002}, "medium"),
        ({"requires": needs, "weights": {"planning": 0}}, "coder"),
        ({"profile": "small", "requires": {"instructionFollowing": 1}}, "small"),
        ({"maxUsdPerCall": 0}, "NoModel"),
    ]:
        await bench.publish(agent("a", model=choice), large, small, medium, coder)
        await bench.submit()
        outcome = await bench.perform(complete(await bench.take()))
        assert (outcome.error.reason if outcome.error else outcome.value["model"]) == expected, choice


async def test_well_known_models_need_no_scores_and_no_prices(bench, model):
    model.script = lambda request: "Hi"
    needs = {"requires": {"toolUsage": 0.8}}
    await bench.publish(agent("a", model=needs), *(profile(model.url, name) for name in ("gpt-4o", "gpt-4o-mini", "a")))
    await bench.submit()
    assert (await bench.perform(complete(await bench.take()))).value["model"] == "gpt-4o-mini"


async def test_a_provider_that_is_down_or_limited_is_passed_over_until_its_time(start, model):
    model.script = [limited(3_000), web.Response(status=503), "One.", "Two."]
    async with start(agent("a"), agent("pinned", model={"profile": "large"}), *three(model.url)) as hive:
        first, second = await hive.run("a", {"text": "1"}), await hive.run("a", {"text": "2"})
        pinned = await hive.run("pinned", {"text": "3"})
    assert (first.result, second.result, asked(model)) == ("One.", "Two.", ["large", "medium", "small", "small"])
    assert first.tasks[0].model == "small"
    assert first.tasks[0].choice.reason.endswith(
        "`large` asked for a pause, `medium` failed with ModelError, so `small` answered."
    )
    assert (pinned.error.reason, "asked for a pause" in pinned.error.message) == ("ModelError", True)


async def test_a_sole_model_is_not_called_before_its_retry_after(bench, model):
    times = []
    model.script = lambda request: times.append(time.monotonic()) or (limited(2) if len(times) == 1 else "Now.")
    await bench.publish(agent("a"), profile(model.url))
    await bench.submit()
    assert (await bench.perform(complete(await bench.take()))).value["message"]["parts"][0]["text"] == "Now."
    assert times[1] - times[0] >= 2


async def test_when_every_model_is_down_each_is_named(bench, model):
    model.script = lambda request: web.Response(status=401 if request["model"] == "large" else 503)
    await bench.publish(agent("a"), *three(model.url))
    await bench.submit()
    error = (await bench.perform(complete(await bench.take()))).error
    assert sorted(asked(model)) == ["large", *["medium"] * 3, *["small"] * 3]
    assert [line.split("`")[1] for line in error.message.splitlines()] == ["large", "medium", "small"]


async def test_the_rules_bind_every_model_that_could_step_in(start, model):
    model.script = [web.Response(status=503), "Approved."]
    rules = policy(
        rule("not-large", "model", when='model.profile == "large" || text.contains("secret")'),
        rule("ask-small", "model", "ask", when='model.profile == "small"'),
    )
    async with start(agent("a"), rules, *three(model.url)) as hive:
        assert (await hive.run("a", {"text": "A secret."})).error.reason == "Denied"
        question = await hive.question(id := await hive.submit("a", {"text": "Hi."}))
        assert asked(model) == ["medium"]
        await hive.answer(question)
        run = await hive.result(id)
    assert (run.result, asked(model)) == ("Approved.", ["medium", "small"])


async def test_a_model_that_is_refused_is_audited_and_takes_no_try_from_another(start, model):
    model.script = [web.Response(status=503), "Fine."]
    rules = policy(rule("not-large", "model", when='model.profile == "large"'))
    others = rated(model.url, "dear", 0.7, 10_000), profile(model.url, "unpriced")
    async with start(agent("a", budget={"usd": 1}), rules, *three(model.url)[::2], *others) as hive:
        run = await hive.run("a", {"text": "Hi."})
        denials = [(each["subject"], each["reason"]) for each in await hive.audit(outcome="deny")]
    assert (run.result, asked(model)) == ("Fine.", ["medium", "medium"])
    assert denials == [("large", "Denied"), ("dear", "BudgetExceeded"), ("unpriced", "PriceUnknown")]
    assert run.tasks[0].choice.reason.endswith("`large` was refused with Denied, so `medium` answered.")


async def test_one_call_asks_a_person_once(start, model):
    model.script = lambda request: web.Response(status=401)
    async with start(agent("a"), policy(rule("ask", "model", "ask")), *three(model.url)) as hive:
        await hive.answer(await hive.question(id := await hive.submit("a", {"text": "Hi."})))
        assert ((await hive.result(id)).error.reason, asked(model)) == ("ModelError", ["large"])


async def test_a_slow_first_call_does_not_put_a_model_over_the_ceiling(bench, model):
    model.script = lambda request: asyncio.sleep(0.005, "Hi")
    await bench.publish(agent("a", model={"maxSecondsPerCall": 0.001}), profile(model.url))
    await bench.submit()
    lease = await bench.take()
    errors = [(await bench.perform(complete(lease, key=str(key)))).error for key in range(11)]
    assert (errors[:10], errors[10].reason) == ([None] * 10, "NoModel")


@pytest.mark.processes
async def test_outcomes_move_their_own_score_once_and_change_the_choice(start, model):
    model.script = ["many", "3", "4"]
    async with start(agent("a", INVOKING, model={"checkAnswers": False}), *three(model.url)) as hive:
        id = await hive.submit("a", {"wait": True})
        await hive.noted("answered")
        hive.worker("a").kill()
        await hive.noted("answered", 2)
        hive.open("go")
        assert (await hive.result(id)).result == 3
        medium = (await hive.live_profiles())["medium"]
        assert (await hive.run("a")).result == 4
    assert asked(model) == ["medium", "medium", "large"]
    assert {name: score for name, score in medium.capabilities.items() if score != 0.8} == {
        "structured_output": pytest.approx(0.8 * 20 / 21)
    }
    assert (medium.metadata["calls"], medium.metadata["outcomes"]) == (2, {"structured_output": 1})
    assert (medium.metadata["usd"], medium.seconds > 0) == (pytest.approx(30e-6), True)


async def test_an_outcome_needs_a_reply_of_its_own_and_an_edit_starts_afresh(bench, model):
    async def outcomes():
        catalog = await bench.engine.catalogs.get("default")
        return (await bench.gateway.profiles.get(catalog, ["m"], priced=False))["m"].metadata["outcomes"]

    model.script = ["Hi"]
    await bench.publish(agent("a"), rated(model.url, "m", 0.9))
    await bench.submit()
    await bench.perform(complete(lease := await bench.take()))
    for key, of in (("1", "0"), ("2", "0"), ("3", "7")):
        await bench.perform(RateReply(lease=lease, key=key, header=HEADER, of=of, outcomes={"planning": False}))
    assert await outcomes() == {"planning": 1}
    await bench.publish(agent("a"), rated(model.url, "m", 0.9, price=3))
    assert await outcomes() == {"planning": 1}
    await bench.publish(agent("a"), rated(model.url, "m", 0.7))
    assert await outcomes() == {}


async def test_measured_time_changes_the_fastest(bench, model):
    async def script(request):
        await asyncio.sleep(0.1)
        return "Hi"

    model.script = script
    promised = [profile(model.url, name, secondsPerCall=seconds) for name, seconds in (("a", 0.001), ("b", 0.004))]
    await bench.publish(agent("a", model={"prefer": "fastest"}), *promised)
    await bench.submit()
    lease = await bench.take()
    assert [(await bench.perform(complete(lease, key=key))).value["model"] for key in "01"] == ["a", "b"]


async def test_the_orchestrator_and_an_agent_recommend_from_live_data(start, model, embedder):
    model.script = [{"reason": "It asks.", "to": "(recommend)"}, {"purpose": "math"}]
    model.script += [calls("recommend", purpose="coding"), "Take large."]
    documents = [
        swarm(agents=["coder", "solver", "dabbler"], orchestrator={"tools": ["recommend"]}),
        agent("coder", description="Writes and fixes Python programs.", tools=["recommend"]),
        agent("solver", description="Solves equations."),
        agent("dabbler", description="Solves equations.", model={"profile": "small"}),
    ]
    async with start(*documents, *three(model.url)) as hive:
        lines = (await hive.run("team", {"text": "Which model is best at algebra?"})).result.splitlines()
        assert (await hive.run("coder", {"text": "Which model?"})).result == "Take large."
        assert len(await hive.audit(action="tool", subject="recommend", outcome="allow")) == 2
    assert [line.partition(" (")[0] for line in lines] == [
        "For math:",
        *("- Best model: large", "- Value model: medium", "- Fastest model: medium", "- Cheapest model: medium"),
        *("- Agent: solver", "- Agent: dabbler", "- Agent: coder"),
    ]
    assert json.loads(model.heard())["models"]["best"]["profile"] == "large"


async def test_the_command_line_reads_a_running_gateway(tmp_path, model, embedder):
    writer = agent("writer", ECHO, description="Drafts offers and business plans for clients.")
    path = write(tmp_path, writer, agent("coder", ECHO, description="Fixes bugs in Python."), *three(model.url))
    async with started("dev", path, "--port", 0, cwd=tmp_path) as dev:
        while b"Ready" not in await dev.stderr.readline():
            assert not dev.stderr.at_eof()
        found = (await hivelet("recommend", "proposal", "--json", cwd=tmp_path)).run
        everything = await hivelet("recommend", cwd=tmp_path)
        matched = await hivelet("capabilities", "match", "--source=live", "--require=planning=0.6", cwd=tmp_path)
    assert ([each["name"] for each in found["agents"]], found["models"]["cheapest"]["profile"]) == (
        ["writer", "coder"],
        "medium",
    )
    assert "fastest" not in found["models"]
    assert "For coding:\n- Best model: large (fit 1.00, $0.0125 a call, scores: declared)" in everything.out
    assert matched.out.startswith("`medium` is the cheapest of the 2 models that meet the task's needs.")
