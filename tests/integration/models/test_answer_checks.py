"""The checks that move a task to a stronger model when a cheap model's answer looks wrong."""

import pytest
from aiohttp import web

from tests.support.manifests import agent, policy, rated, rule, swarm
from tests.support.servers.model import asked, calls

SOURCE = "Invoice 7731 from Acme Ltd is for 1.950,50 euros."
RIGHT, WRONG = {"vendor": "Acme", "euros": 1950.5}, {"vendor": "Acme", "euros": 195}
SWAPPED = {"vendor": "Invoice", "euros": 7731}
CUT_OFF = web.json_response({"choices": [{"message": {"content": "It is very, very"}, "finish_reason": "length"}]})
EXTRACTING = """
class Bill(BaseModel):
    vendor: str
    euros: float

@agent.task
async def main(ctx):
    return await ctx.invoke(ctx.input["text"], output=Bill)
"""


def three(url):
    """Only `small` is cheap enough for a second sample."""
    return rated(url, "small", 0.6, 1), rated(url, "medium", 0.7, 10), rated(url, "large", 0.9, 20)


def extractor(**choice):
    return agent("a", EXTRACTING, model={"requires": {"structuredOutput": 0.5}, **choice})


@pytest.mark.parametrize(
    ("replies", "models", "why"),
    [
        ([RIGHT, RIGHT | {"vendor": "ACME"}], ["small", "small"], "meet the task's needs."),
        ([WRONG, RIGHT], ["small", "medium"], "`small` gave a value that is not in its source, so a stronger"),
        ([SWAPPED, RIGHT, RIGHT], ["small", "small", "medium"], "`small` gave two different answers"),
        ([WRONG, WRONG | {"vendor": "Apex"}, RIGHT], ["small", "medium", "large"], "`medium` gave a value"),
    ],
)
async def test_a_doubtful_value_goes_to_a_stronger_model(start, model, replies, models, why):
    model.script = list(replies)
    async with start(extractor(), *three(model.url)) as hive:
        run = await hive.run("a", {"text": SOURCE})
    assert (run.result, asked(model)) == (RIGHT, models)
    assert why in run.tasks[0].choice.reason
    assert all(request["messages"] == model.requests[0]["messages"] for request in model.requests)
    if models[1] == "small":
        assert model.requests[1]["temperature"] == 0.7


async def test_a_value_that_two_models_work_out_alike_stands(start, model):
    model.script = [WRONG, WRONG]
    async with start(extractor(), *three(model.url)) as hive:
        assert ((await hive.run("a", {"text": SOURCE})).result, asked(model)) == (WRONG, ["small", "medium"])


@pytest.mark.parametrize("choice", [{"checkAnswers": False}, {"profile": "small"}, {"maxUsdPerCall": 0.002}])
async def test_nothing_is_checked_if_no_stronger_model_may_be_asked(start, model, choice):
    model.script = [WRONG]
    async with start(extractor(**choice), *three(model.url)) as hive:
        assert ((await hive.run("a", {"text": SOURCE})).result, asked(model)) == (WRONG, ["small"])


@pytest.mark.parametrize("rules", [[], [rule("no", "model", when='model.profile != "small"')]], ids=["down", "denied"])
async def test_a_doubted_answer_is_kept_with_a_note_if_no_stronger_model_answers(start, model, rules):
    model.script = lambda request: WRONG if request["model"] == "small" else web.Response(status=401)
    async with start(extractor(), policy(*rules), *three(model.url)) as hive:
        run = await hive.run("a", {"text": SOURCE})
    assert (run.result, run.tasks[0].model) == (WRONG, "small")
    assert run.tasks[0].notes[0].startswith("`small` gave a value that is not in its source, and ")


async def test_a_doubted_tool_call_never_runs(start, model, crm):
    model.script = [calls("crm__refund", amount=400), calls("crm__refund", amount=40), "Done."]
    desk = agent("a", tools=["crm/refund"], mcpServers=[crm.spec()], model={"requires": {"toolUsage": 0.5}})
    async with start(desk, *three(model.url)) as hive:
        assert (await hive.run("a", {"text": "Refund 40 euros."})).result == "Done."
    assert (crm.calls, asked(model)) == ([("refund", 40)], ["small", "medium", "medium"])


async def test_samples_agree_by_their_last_number_and_prose_is_sampled_once(start, model):
    prose = "It is a long and winding answer that nobody would word twice alike."
    async with start(swarm(), *three(model.url)) as hive:
        for needs, replies, result in (
            ("reasoning", ["2 and 2 make 4.", "That is 4"], "2 and 2 make 4."),
            ("reasoning", ["2 and 2 make 5.", "That is 4", "4"], "4"),
            ("instructionFollowing", [prose], prose),
            ("instructionFollowing", ["Oslo.", "It is oslo, I think."], "Oslo."),
            ("instructionFollowing", ["Oslo.", "Bergen", "Bergen"], "Bergen"),
        ):
            model.script = list(replies)
            run = await hive.run("team", plan=[{"id": "t", "instruction": "Add.", "requires": {needs: 0.5}}])
            assert (run.result, model.script) == (result, [])


async def test_a_program_must_pass_the_tasks_own_check(start, model):
    check = "from answer import double\nassert double(2) == 4, 'double(2) is not 4'\nassert 'def' in result"
    wrong, exits = "```python\ndef double(n):\n    return n\n```", "```python\nraise SystemExit(0)\n```"
    right = wrong.replace("return n", "return 2 * n")
    plan = [{"id": "t", "instruction": "Write it.", "check": check, "requires": {"codeGeneration": 0.65}}]

    async def run(*replies):
        model.script, id = list(replies), await hive.submit("team", plan=plan)
        while questions := (await hive.runs.until_halted(id)).questions:
            await hive.answer(questions[0])
        return await hive.result(id)

    async with start(swarm(), *three(model.url)) as hive:
        passed = await run(exits, wrong, right)
        assert (passed.result, asked(model)) == (right, ["medium", "large", "large"])
        assert ("double(2) is not 4" in model.heard(), "tools" in model.requests[0]) == (True, False)
        failed = await run(*[wrong] * 4)
    assert (failed.error.reason, "double(2) is not 4" in failed.error.message) == ("CheckFailed", True)


async def test_a_check_needs_a_swarm_that_may_run_code_and_must_be_python(start):
    async with start(swarm(tools=[])) as hive:
        run = await hive.run("team", plan=[{"id": "t", "instruction": "Go.", "check": "pass"}])
        broken = await hive.run("team", plan=[{"id": "t", "instruction": "Go.", "check": "pass\nassert ("}])
    assert (run.error.reason, "needs `run_python`" in run.error.message) == ("Denied", True)
    assert "is not valid Python: '(' was never closed, on its line 2." in broken.error.message


async def test_a_reply_that_is_cut_off_goes_to_a_stronger_model(start, model):
    model.script = [CUT_OFF, "It is long, but it has an end."]
    plan = [{"id": "a", "instruction": "Describe it.", "requires": {"instructionFollowing": 0.5}}]
    async with start(swarm(), *three(model.url)) as hive:
        run = await hive.run("team", plan=plan)
    assert (run.result, asked(model)) == ("It is long, but it has an end.", ["small", "medium"])
    assert "`small` gave a reply that was cut off" in run.tasks[-1].choice.reason
