"""Plans that a planner adds to, once it has seen their results."""

import json

import pytest

from tests.support.local_mode import retried
from tests.support.manifests import agent, policy, profile, rated, resource, rule, swarm
from tests.support.servers.model import MET, TO_PLANNER, calls, is_review, reply, sent_text

WORKER = """
@agent.task
async def main(text: str):
    work = text.rpartition("Your task: ")[2]
    note(work)
    if "fails" in work:
        raise HiveletError("ToolError", "It broke.")
    return f"Did: {work}"
"""


def task(id, instruction=None, **fields):
    return {"id": id, "instruction": instruction or id, **fields}


def more(*tasks, missing="More."):
    return {"missing": missing, "done": False, "tasks": list(tasks)}


def script(plan, *reviews, work=lambda request: "Summed up."):
    """The last review is repeated."""
    left = list(reviews)

    def answer(request):
        schema = json.dumps(request.get("response_format"))
        if is_review(request):
            review = left.pop(0) if len(left) > 1 else left[0]
            return review() if callable(review) else review
        return TO_PLANNER if '"(plan)"' in schema else {"tasks": plan} if '"Plan"' in schema else work(request)

    return answer


def reviews(model):
    return [request["messages"][1]["content"] for request in model.requests if is_review(request)]


def members(model, **spec):
    team = resource("Swarm", "team", agents=["worker", "other"], **spec)
    return team, agent("worker", WORKER), agent("other", WORKER), profile(model.url)


def on(id, instruction=None, **fields):
    return task(id, instruction, agent="worker", **fields)


async def test_a_failed_task_is_replaced_and_nothing_that_finished_runs_again(start, model):
    first = [on("a"), on("b", "b fails"), on("c", dependsOn=["a", "b"])]
    model.script = script(first, more(on("a"), on("b", "b again")), MET)
    async with start(*members(model)) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.state, run.result, run.tasks[0].notes) == ("completed", "Did: c", None)
    assert sorted(hive.notes()) == ["a", "b again", "b fails", "c"]
    before, after = reviews(model)
    assert ("It says: Did: a" in before, "FAILED with ToolError" in before, "Task `c` runs once" in before) == (
        True,
    ) * 3
    assert "FAILED" not in after


async def test_results_that_do_not_meet_the_goal_get_more_tasks_under_new_ids(start, model):
    model.script = script([on("a")], more(on("a", "a, but better"), on("b", dependsOn=["a"])), more(missing="Nothing."))
    async with start(*members(model)) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert [each.name for each in run.tasks if each.agent == "worker"] == ["a", "a-2", "b"]
    assert (run.result, "Result of b: Did: b" in model.heard()) == ("Summed up.", True)


@pytest.mark.parametrize(
    ("spec", "worked", "gap"),
    [
        ({}, 3, ""),
        ({"planner": {"rounds": 1}}, 1, ""),
        ({"planner": {"rounds": 20}, "budget": {"tasks": 5}}, 2, "tasks"),
    ],
)
async def test_a_planner_that_always_wants_more_stops_with_the_best_answer(start, model, spec, worked, gap):
    def another():
        return more(on(f"t{(count := len(hive.notes()))}", dependsOn=[f"t{count - 1}"]))

    model.script = script([on("t0")], another)
    async with start(*members(model, **spec)) as hive:
        run = await hive.run("team", {"text": "Go."})
    answer, _, rest = run.result.partition("\n\nNot done:\n")
    assert (run.state, answer, len(hive.notes())) == ("completed", f"Did: t{worked - 1}", worked)
    assert (bool(rest), f"budget.{gap}" in rest) == (bool(gap), bool(gap))


async def test_a_planner_that_runs_out_of_tokens_keeps_the_answer(start, model):
    team, *others, _ = members(model, budget={"tokens": 50_000})
    async with start(team, *others, profile(model.url, model={"parameters": {"max_tokens": 100}})) as hive:
        plan = reply(json.dumps({"tasks": [on("end")]}), prompt_tokens=49_900, completion_tokens=50)
        model.script = [TO_PLANNER, plan]
        run = await hive.run("team", {"text": "Go."})
    assert (run.state, run.result) == ("completed", "Did: end")
    assert run.tasks[0].notes[0].startswith("The planner could not look at the results. BudgetExceeded")


async def test_the_answer_names_what_could_not_be_done_and_a_run_without_its_needed_task_fails(start, model):
    plan = [on("a"), on("b", "b fails")]
    async with start(*members(model)) as hive:
        model.script = script(plan, MET)
        content = await hive.run("team", {"text": "Go."})
        model.script = script(plan, more(missing="There is no b."))
        given_up = await hive.run("team", {"text": "Go."})
        model.script = script([on("b", "b fails", onError="continue")], MET)
        nothing = await hive.run("team", {"text": "Go."})
    gap = "b fails (`b` failed with ToolError. It broke.)"
    assert (content.result, content.tasks[0].notes) == (f"Summed up.\n\nNot done:\n- {gap}", [f"Not done: {gap}"])
    assert (given_up.error.reason, given_up.result) == ("ToolError", {"a": "Did: a"})
    assert (nothing.state, nothing.error.reason) == ("failed", "ToolError")


async def test_the_planner_fans_out_over_a_typed_result_and_only_failed_items_run_again(start, model):
    def work(request):
        text = sent_text(request)
        if "response_format" in request:
            assert '"city"' in json.dumps(request["response_format"])
            return [{"city": "Oslo"}, {"city": "Lima"}]
        item = text.partition("Item: ")[2].partition("\n")[0]
        asked.append(item)
        return "" if "Lima" in item and not reviews(model) else item or "Both."

    listing = task("list", output="list", fields=[{"name": "city", "type": "string"}])
    each, asked = task("each", forEach="list", onError="continue", output="boolean"), []
    model.script = script([listing, each], more(each), MET, work=work)
    async with start(swarm(tools=[]), profile(model.url)) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.result, [each.name for each in run.tasks].count("each[1]")) == ("Both.", 2)
    assert asked.count('{"city": "Oslo"}') == 1


async def test_the_planner_sees_calls_and_files_and_not_only_claims(start, model, crm):
    def work(request):
        if "claim" in sent_text(request):
            return "I wrote the report."
        steps = [calls("crm__broken"), calls("write_file", path="outputs/r.md", content="TODO"), "All is well."]
        return steps[sum(each["role"] == "tool" for each in request["messages"])]

    tools = ["write_file", "crm/*"]
    model.script = script([task("claim", tools=tools), task("real", tools=tools)], MET, work=work)
    team = swarm(tools=tools, zombies={"mcpServers": [crm.spec()]}, approval="never")
    async with start(team, profile(model.url)) as hive:
        await hive.run("team", {"text": "Go."})
    assert "- crm/*: All of these:\n  - find_invoice: Finds an invoice." in model.requests[0]["messages"][0]["content"]
    claim, real = reviews(model)[0].split("Task `")[1:]
    assert "Its tool calls: none\nIt says: I wrote the report.\nIt left no file." in claim
    assert "crm/broken (failed), write_file (succeeded)" in real
    assert "inputs/real/r.md (4 bytes)" in real
    assert "\nTODO" in real


async def test_a_small_model_adds_to_its_plain_sequence(start, model):
    first = [{"instruction": each, "agent": "worker"} for each in ("one", "two fails", "three")]
    model.script = script(first, more({"instruction": "two", "agent": "worker"}), MET)
    *others, _ = members(model)
    async with start(*others, rated(model.url, "small", 0.9, planning=0.2)) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.result, hive.notes()) == ("Did: three", ["one", "two fails", "two", "three"])
    assert not any(word in json.dumps(model.requests) for word in ("forEach", "dependsOn", "onError"))


async def approvals(hive, id, yes=True):
    """Answers every request of a run, and returns their texts with the ended run."""
    texts = []
    while questions := (await hive.runs.until_halted(id)).questions:
        texts.append(questions[0].text)
        await hive.answer(questions[0], yes=yes or len(texts) == 1)
    return texts, await hive.result(id)


@pytest.mark.parametrize(
    ("added", "spec", "rules", "why"),
    [
        (["write_file"], {}, [], None),
        (["read_file"], {}, [], None),
        (["write_file", "crm/refund"], {}, [], "it uses crm/refund"),
        (["write_file"], {"approval": "always"}, [], "`approval: always`"),
        (["write_file"], {}, [rule("r", "plan", "audit", 'plan.tasks[0].id == "b"', risk=0.7)], "risk is 0.7"),
        (["write_file"], {}, [rule("r", "plan", "ask", message="Each plan.")], "Each plan."),
    ],
)
async def test_an_addition_needs_a_new_approval_only_for_more_rights_or_risk(
    start, model, crm, added, spec, rules, why
):
    model.script = script([task("a", tools=["write_file"])], more(task("b", tools=added, dependsOn=["a"])), MET)
    team = swarm(tools=["write_file", "read_file", "crm/refund"], zombies={"mcpServers": [crm.spec()]}, **spec)
    async with start(team, profile(model.url), policy(*rules)) as hive:
        texts, run = await approvals(hive, await hive.submit("team", {"text": "Go."}))
    assert (run.result, "b" in [each.name for each in run.tasks]) == ("Summed up.", True)
    assert [why in text for text in texts[1:]] == ([True] if why else [])


async def test_an_addition_that_could_pay_twice_is_asked_about_and_a_refusal_keeps_the_answer(start, model, crm):
    def work(request):
        return "Refunded." if request["messages"][-1]["role"] == "tool" else calls("crm__refund", amount=5)

    refund = task("refund", tools=["crm/refund"])
    model.script = script([refund], more(refund | {"instruction": "Again."}, missing="The refund."), work=work)
    async with start(swarm(tools=["crm/refund"], zombies={"mcpServers": [crm.spec()]}), profile(model.url)) as hive:
        texts, run = await approvals(hive, await hive.submit("team", {"text": "Go."}), yes=False)
    assert texts[1].startswith("Earlier tasks of this run have called `crm/refund`.")
    assert crm.calls == [("refund", 5)]
    assert run.result.startswith("Refunded.\n\nNot done:\n- The refund. (No more tasks could start. Denied")


@pytest.mark.parametrize(
    ("tool", "arguments", "server", "asks"),
    [
        ("broken", {}, {}, True),
        ("broken", {}, {"idempotent": ["broken"]}, False),
        ("refund", {"amount": "all"}, {}, False),
    ],
)
async def test_a_call_that_failed_in_its_tool_may_have_had_its_effect(start, model, crm, tool, arguments, server, asks):
    def work(request):
        return "It failed." if request["messages"][-1]["role"] == "tool" else calls(f"crm__{tool}", **arguments)

    first = task("a", tools=[f"crm/{tool}"])
    model.script = script([first], more(first | {"instruction": "Again."}), MET, work=work)
    team = swarm(tools=[f"crm/{tool}"], zombies={"mcpServers": [crm.spec() | server]})
    async with start(team, profile(model.url)) as hive:
        texts, _ = await approvals(hive, await hive.submit("team", {"text": "Go."}), yes=False)
    assert [f"have called `crm/{tool}`" in text for text in texts[1:]] == [True] * asks
    assert f"crm/{tool} (failed)" in reviews(model)[0]


PAYER = """
def pay():
    note("paid")

def charge() -> str:
    note("paid")
    raise TimeoutError("No receipt came.")

def look() -> str:
    raise TimeoutError("No answer came.")

agent.tool(charge)
agent.tool(read_only=True)(look)

@agent.task
async def main(ctx):
    {work}
    raise HiveletError("ToolError", "It broke.")
"""


@pytest.mark.parametrize(
    ("work", "name"),
    [
        ("await ctx.step(pay)", "pay"),
        ('await ctx.tool("charge")', "charge"),
        ('await ctx.tool("look")', None),
        ("await ctx.step(look)", None),
    ],
)
async def test_a_failed_member_is_asked_again_only_if_that_repeats_no_effect(start, model, work, name):
    model.script = script([on("a")], more(on("a", "Again.")), MET)
    team, _, *others = members(model)
    async with start(team, agent("worker", PAYER.format(work=work)), *others) as hive:
        id = await hive.submit("team", {"text": "Go."})
        if questions := (await hive.runs.until_halted(id)).questions:
            await hive.answer(questions[0], yes=False)
        run = await hive.result(id)
    tries = [each for each in run.tasks if each.agent == "worker"]
    assert (len(tries), hive.notes()) == ((1, ["paid"]) if name else (2, []))
    if name:
        assert questions[0].text.startswith(f"Earlier tasks of this run have called `{name}`.")
        assert "\nAgents, each with its own tools: worker\nModels:" in questions[0].text


async def test_a_denied_task_is_not_planned_around(start, model):
    model.script = script([on("a")], more(task("a", agent="other")))
    async with start(*members(model), policy(rule("no", "call", when='object.name == "worker"'))) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.error.reason, reviews(model), hive.notes()) == ("Denied", [], [])


OWN = """
@agent.task
async def main(ctx):
    note(f"plans {ctx.input.get('round', 1)}")
    plan = [{"id": "a", "agent": "worker", "instruction": "a"}]
    if results := ctx.input.get("results"):
        first = {"result": "Did: a", "error": None, "files": {}, "calls": {}, "outdated": []}
        assert results[0] == {"task": plan[0] | {"dependsOn": []}, **first}
        await gate("go")
        plan.append({"id": "b", "agent": "worker", "instruction": ctx.input["text"], "dependsOn": ["a"]})
    return plan
"""


def with_own_planner(**planner):
    team = resource("Swarm", "team", agents=["worker"], planner={"agent": "own", **planner})
    return team, agent("own", OWN), agent("worker", WORKER)


async def test_a_users_planner_plans_once_unless_it_is_given_rounds(start):
    async with start(*with_own_planner()) as hive:
        assert (await hive.run("team", {"text": "b"})).result == "Did: a"
    assert hive.notes() == ["plans 1", "a"]


@pytest.mark.processes
async def test_an_orchestrator_that_is_killed_between_rounds_repeats_no_task(start):
    async with start(*with_own_planner(rounds=5)) as hive:
        id = await hive.submit("team", {"text": "b"})
        await hive.noted("plans 2")
        hive.worker("team/orchestrator").kill()
        hive.open("go")
        run = await hive.result(id)
        assert await hive.attempts(run) > 1
    assert (run.result, hive.notes()) == ("Did: b", ["plans 1", "a", "plans 2", "b", "plans 3"])


async def test_a_retry_of_a_run_keeps_the_tasks_of_all_its_rounds(start):
    async with start(*with_own_planner(rounds=2)) as hive:
        hive.open("go")
        failed = await hive.run("team", {"text": "b fails"})
        again = await retried(hive, failed)
    assert (failed.result, again.result) == ({"a": "Did: a"}, {"a": "Did: a"})
    assert hive.notes() == ["plans 1", "a", "plans 2", "b fails", "b fails"]


async def test_a_declared_plan_is_never_added_to(start, model):
    async with start(*members(model)) as hive:
        run = await hive.run("team", {"text": "Go."}, [on("a", "a fails")])
    assert (run.error.reason, model.requests) == ("ToolError", [])


async def test_a_result_from_before_a_repair_is_not_the_whole_answer_and_a_task_that_never_ran_is_named(start, model):
    plan = [on("a", "a fails", onError="continue"), on("report", dependsOn=["a"])]
    async with start(*members(model)) as hive:
        model.script = script(plan, more(on("a", "a again")), MET)
        repaired = await hive.run("team", {"text": "Go."})
        assert "It ran before a had succeeded" in reviews(model)[-1]
        assert (repaired.result, "Did: a again" in model.heard(), "Did: report" in model.heard()) == (
            "Summed up.",
            True,
            True,
        )
        model.script = script([on("a", "a fails"), plan[1]], more(on("other")), MET)
        assert (await hive.run("team", {"text": "Go."})).result.endswith("\n- report (`report` did not run.)")


async def test_a_budget_that_runs_out_during_an_addition_keeps_the_answer(start, model):
    model.script = script([on("a")], more(on("each", forEach=["x", "y", "z"], dependsOn=["a"])))
    async with start(*members(model, budget={"tasks": 4})) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (run.state, "2 of 3 items of `each` failed with BudgetExceeded." in run.result) == ("completed", True)


async def test_work_that_is_done_again_is_done_once_and_takes_the_place_of_its_first_result(start, model, crm):
    def work(request):
        if (last := request["messages"][-1])["role"] == "tool":
            return last["content"]
        return calls("crm__fetch" if reviews(model) else "crm__broken")

    look = task("look", "Look.", tools=["crm/*"])
    model.script = script([look], more(look, look | {"id": "retry"}), more(look | {"id": "third"}), work=work)
    async with start(
        swarm(tools=["crm/*"], zombies={"mcpServers": [crm.spec(readOnly=["*"])]}), profile(model.url)
    ) as hive:
        run = await hive.run("team", {"text": "Go."})
    assert (crm.page in run.result, "Not done" in run.result, crm.names()) == (True, False, ["fetch"])
    assert ["crm/broken" in each for each in reviews(model)] == [True, False]
