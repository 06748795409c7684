"""What is done about a model's gaps, and when a stronger one takes over."""

import json
import re

import pytest

from hivelet.base.schemas import schema_problem, value_problem
from hivelet.gateway.features.models.chat.constrained_tools import constrained
from hivelet.gateway.features.models.ports import Prompt
from hivelet.protocol.signatures import Signature
from tests.support.manifests import agent, policy, rated, rule, swarm
from tests.support.servers.model import asked, calls

BOOKING = """
class Guest(BaseModel):
    name: str

@agent.tool()
def book(guest: Guest) -> str:
    "Books a room."
    note(guest.name)
    return "room 12"

@agent.task
async def main(ctx):
    return await ctx.invoke("Book for Ada.", system="Be brief.", output=str if ctx.input else None)
"""
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def action(**fields):
    return {"action": fields}


def schema_of(request):
    return request["response_format"]["json_schema"]["schema"]


async def approved(hive, id):
    """Says yes to each program, and gives the run."""
    while questions := (await hive.runs.until_halted(id)).questions:
        await hive.answer(questions[0])
    return await hive.result(id)


async def test_tool_calls_are_constrained_by_a_schema_and_never_repeated(start, model):
    booking = action(tool="book", arguments={"guest": {"name": "Ada"}})
    model.script = [booking, booking, action(answer="Room 12."), action(answer="12")]
    async with start(agent("a", BOOKING), rated(model.url, "weak", 0.9, toolUsage=0.1)) as hive:
        run = await hive.run("a")
        assert (run.result, hive.notes(), (await hive.run("a", {"typed": True})).result) == ("Room 12.", ["Ada"], "12")
        assert (await hive.live_profiles())["weak"].capabilities.tool_usage == 0.1
    first, second, final, typed = model.requests
    assert run.tasks[0].choice.ranking[0].gaps.plain() == {"toolUsage": 0.4}
    assert not any("tools" in request for request in model.requests)
    assert first["messages"][0]["content"].startswith("Be brief.")
    assert "Books a room." in first["messages"][0]["content"]
    assert [message["role"] for message in second["messages"]] == ["system", "user", "assistant", "user"]
    assert "room 12" in model.heard(1)
    assert (schema_problem(schema_of(first)), value_problem(schema_of(first), booking)) == (None, None)
    assert value_problem(schema_of(first), action(tool="book", arguments={"guest": {"name": 7}}))
    assert value_problem(schema_of(final), booking)
    assert value_problem(schema_of(typed), action(answer=12))


async def test_a_model_whose_calls_keep_failing_is_marked_down_and_replaced(start, model):
    model.script = [*[calls("read_file", file="a")] * 3, calls("list_files"), "None there."]
    models = rated(model.url, "cheap", 0.7, 1), rated(model.url, "strong", 0.9, 5)
    async with start(agent("a", tools=["read_file", "list_files"], model={"prefer": "cheapest"}), *models) as hive:
        run = await hive.run("a", {"text": "Look."})
        scores = [each.capabilities.tool_usage for each in (await hive.live_profiles()).values()]
    assert (run.result, asked(model)) == ("None there.", [*["cheap"] * 3, "strong", "strong"])
    assert scores == pytest.approx([14 / 21, 19 / 21])


@pytest.mark.parametrize(("usd", "answers"), [(1, "strongest"), (0.1, "strong"), (0.01, None)])
async def test_data_is_repaired_and_then_a_stronger_model_is_asked_within_the_budget(start, model, usd, answers):
    model.script = lambda request: {"n": "seven"} if request["model"] == "weak" else {"n": 7}
    models = [rated(model.url, name, level, price) for name, level, price in [("weak", 0.3, 1), ("weaker", 0.2, 0)]]
    models += [
        rated(model.url, "strong", 0.4, 10, reasoning=0.3),
        rated(model.url, "strongest", 0.9, 100, reasoning=0.3),
    ]
    models[2]["spec"]["secondsPerCall"], models[3]["spec"]["secondsPerCall"], models[0]["spec"]["secondsPerCall"] = (
        9,
        5,
        1,
    )
    plan = [{"id": "count", "instruction": "Count.", "output": NUMBER, "requires": {"reasoning": 0.3}}]
    async with start(swarm(budget={"usd": usd}, zombies={"model": {"prefer": "fastest"}}), *models) as hive:
        run = await hive.run("team", plan=plan)
    assert json.dumps(NUMBER) in model.heard(0)
    assert '"seven" is not of type "integer"' in model.heard(1)
    assert asked(model) == [*["weak"] * 3, *([answers] if answers else [])]
    if answers:
        assert (run.result, run.tasks[1].model, len(model.requests[-1]["messages"])) == ({"n": 7}, answers, 2)
        assert "`weak` kept failing at structured_output" in run.tasks[1].choice.reason
    else:
        assert (run.error.reason, "Raise `budget.usd`" in run.error.message) == ("InvalidOutput", True)


async def test_code_is_extracted_run_and_repaired_and_each_program_needs_its_approval(start, model):
    model.script = ["Sure!\n```python\nprint(6 * seven)\n```\nEnjoy.", "Sorry.", "x = 42", "```\nprint(6 * 7)\n```"]
    models = rated(model.url, "weak", 0.9, codeGeneration=0.3), rated(model.url, "less-weak", 0.1, codeGeneration=0.4)
    needs = {"codeGeneration": 0.8, "instructionFollowing": 0.8}
    async with start(swarm(), *models) as hive:
        plan = [{"id": "times", "instruction": "Multiply.", "tools": ["run_python"], "requires": needs}]
        run = await approved(hive, await hive.submit("team", plan=plan))
        assert len(await hive.audit(action="tool", outcome="ask")) == 3
        weak, stronger = [(await hive.live_profiles())[name] for name in ("weak", "less-weak")]
    assert (run.result, asked(model)) == ("42", [*["weak"] * 3, "less-weak"])
    assert (stronger.metadata["outcomes"], stronger.capabilities.code_generation) == (
        {"code_generation": 1},
        pytest.approx(0.4),
    )
    assert ("NameError" in model.heard(1), "no Python" in model.heard(2)) == (True, True)
    assert (weak.metadata["outcomes"], weak.capabilities.code_generation < 0.3) == ({"code_generation": 1}, True)


async def test_a_program_that_never_ends_is_stopped_and_its_model_hears_of_it(start, model):
    model.script = [
        calls("run_python", code="while True: pass", seconds=0.2),
        calls("run_python", code="print(1)"),
        "1",
    ]
    async with start(swarm(), rated(model.url, "good", 0.9)) as hive:
        id, limits = await hive.submit("team", plan=[{"id": "t", "instruction": "Count.", "tools": ["run_python"]}]), []
        while questions := (await hive.runs.until_halted(id)).questions:
            limits.append(questions[0].text)
            await hive.answer(questions[0])
        assert (await hive.result(id)).result == "1"
    assert ("seconds: 0.2" in limits[0], "seconds: 60" in limits[1]) == (True, True)
    assert "Stopped after 0.2 seconds." in model.heard(1)


async def test_a_gap_in_reasoning_or_planning_makes_smaller_steps(start, model):
    plan = {"tasks": [{"instruction": "Add 2, 3 and 4.", "requires": {"reasoning": 0.9}}]}
    model.script = [plan, {"steps": ["Add 2 and 3.", "Add 4."]}, "It is 5.", "It is 9.", "9"]
    async with start(
        swarm(tools=[], planner={"rounds": 1}), rated(model.url, "weak", 0.9, reasoning=0.6, planning=0.2)
    ) as hive:
        assert (await hive.run("team", {"text": "Sum."})).result == "9"
    assert "dependsOn" not in json.dumps(model.requests[0])
    assert [model.heard(index).endswith(end) for index, end in ((2, "Add 2 and 3."), (3, "Add 4."))] == [True, True]
    assert "- Add 4. It is 9." in model.heard()
    assert model.heard().endswith("Add 2, 3 and 4.")


async def test_a_model_with_a_gap_in_context_reads_all_of_a_long_text_in_parts(start, model):
    lines = [f"Truck {number} left the dock with its load of crates." for number in range(400)]
    lines[123], lines[321] = "The cat is called Biscuit.", "The dog is called Crumb."
    text = "\n".join([*lines, "", "Sum this up."])

    def script(request):
        heard = request["messages"][-1]["content"]
        return " ".join(re.findall(r"The \w+ is called \w+\.", heard)) or "NOTHING"

    model.script = script
    needing = agent("needing", instructions="Keep me.", model={"requires": {"contextSpan": 0.9}})
    async with start(needing, agent("plain"), rated(model.url, "weak", 0.3)) as hive:
        run, _ = [await hive.run(name, {"text": text}) for name in ("needing", "plain")]
    *parts, last, whole = map(model.heard, range(len(model.requests)))
    assert (run.result, whole) == (f"{lines[123]} {lines[321]}", text)
    assert "read in parts" in run.tasks[0].notes[0]
    assert all(any(line in part for part in parts) for line in lines)
    assert all(len(each) < 2_000 and "Sum this up." in each for each in (*parts, last))
    assert {request["messages"][0]["content"] for request in model.requests[:-1]} == {"Keep me."}


async def test_escalation_never_goes_back_and_survives_a_denial(start, model):
    code = "@agent.task\nasync def main(ctx): return await ctx.invoke('Count.', output=int)"
    model.script = lambda request: "many"
    models = rated(model.url, "a", 0.9), rated(model.url, "b", 0.89), rated(model.url, "denied", 0.1, toolUsage=1)
    rules = policy(rule("no", "model", when='model.profile == "denied"'))
    async with start(agent("counter", code), agent("looker", tools=["list_files"]), rules, *models) as hive:
        assert ((await hive.run("counter")).error.reason, "".join(asked(model))) == ("InvalidOutput", "aaabbb")
        model.script = [*[calls("nothing")] * 6, calls("list_files"), "None."]
        assert (await hive.run("looker", {"text": "Look."})).result == "None."
    assert "denied" not in asked(model)


@pytest.mark.parametrize("reference", ["#/$defs/n", "#/definitions/n", "#/properties/first"])
def test_a_tools_references_hold_inside_the_schema_of_calls(reference):
    number = {"type": "integer"}
    parameters = {
        "properties": {"first": number, "second": {"$ref": reference}},
        "$defs": {"n": number},
        "definitions": {"n": number},
    }
    tools = [Signature(name="add", description="", parameters=parameters)]
    schema = constrained(Prompt([], 0, tools, None, None, stream=False)).reply_schema
    fits = [value_problem(schema, action(tool="add", arguments={"second": value})) is None for value in (1, "one")]
    assert (schema_problem(schema), fits) == (None, [True, False])
