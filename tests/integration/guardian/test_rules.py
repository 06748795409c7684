"""GuardianPolicy: what compiles, what a rule decides, and `hivelet policy test`."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from hivelet.cli.app import app
from hivelet.guardian.facts import Facts
from hivelet.guardian.policy import Policy, unreadable
from hivelet.resources.kinds.policy import PolicySpec
from tests.support.engine import call, complete, permit, use
from tests.support.manifests import ECHO, ROOT, agent, policy, profile, python, rule, swarm, within, write
from tests.support.waiting import until

SUPPORT = ROOT / "examples/14-guardian"


def judge(*rules, **facts):
    return Policy({"house": PolicySpec(rules=list(rules))}).judge(Facts(**{"action": "tool", **facts}))


def cli(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ('tool == "a" &&\n  arg.amount > 1', "At line 2, column 6: undeclared reference to 'arg.amount'"),
        ('text.matches("(?<=a)b")', "At line 1, column 14: this is no RE2 pattern"),
        ("tool ==", "At line 1, column 8: "),
        ("tool > 1", "At line 1, column 6: "),
        ("tool", "At line 1, column 1: this gives a value of type string, not true or false."),
        ('text == "run.x" || run.taintd', "At line 1, column 24: `run` has no field `taintd`. Did you mean `tainted`?"),
    ],
)
def test_a_rule_that_does_not_compile_is_refused_with_its_position(tmp_path, when, message):
    result = cli("validate", write(tmp_path, policy(rule("bad", "tool", when=when))))
    assert result.exit_code == 2
    assert f"spec.rules[0].when: The rule `bad` does not compile. {message}" in result.stderr


@pytest.mark.parametrize(
    ("amount", "outcome"),
    [(100, "allow"), (100.0, "allow"), (100.5, "ask"), (101, "ask"), ("150", "deny"), (None, "deny"), ([1], "deny")],
)
def test_only_a_real_false_lets_an_action_past_a_rule(amount, outcome):
    assert judge(rule("r", "tool", "ask", "args.amount > 100"), args={"amount": amount}).outcome == outcome


def test_no_value_hides_from_a_rule():
    assert judge(rule("r", "tool", "ask", "args.amount > 100"), args={"amount": 10**30}).outcome != "allow"
    assert judge(rule("r", "tool", when='args.to.endsWith("@evil")'), args={"to": "a@ok\0@evil"}).outcome == "deny"
    assert judge(rule("r", "tool", "audit", "dyn(args.?flag)")).outcome == "deny"
    assert judge(rule("r", "tool", when="args.?flag.orValue(false)")).outcome == "allow"
    assert judge(rule("r", "tool", "audit", "args.flag"), args={"flag": "false"}).outcome == "deny"


def test_the_strictest_effect_holds_in_any_order():
    rules = [rule("a", "tool", "audit", risk=0.9), rule("b", "tool", "ask"), rule("c", "tool", message="No.")]
    for given in (rules, rules[::-1]):
        verdict = judge(*given)
        assert (verdict.outcome, verdict.risk, verdict.message) == ("deny", 0.9, "No. (rule `house/c`)")
    assert [judge(*rules[:count]).outcome for count in (0, 1, 2)] == ["allow", "allow", "ask"]


def test_among_many_rules_each_is_judged_alone():
    rules = [rule(f"r{n}", "tool", "audit", f"args.n == {n} // a comment") for n in range(50)]
    assert [judge(*rules, args={"n": n}).rules for n in range(50)] == [(f"house/r{n}",) for n in range(50)]
    for odd in ("args.missing", "args.n", "false), (false"):
        verdict = judge(rule("odd", "tool", "audit", odd), *rules, args={"n": 3})
        assert (verdict.outcome, verdict.rules) == ("deny", ("house/odd", "house/r3"))


def test_a_rule_binds_the_agents_that_it_names():
    bound = rule("r", "tool", agents=["team", "other/planner"])
    names = ["team", "team/zombie", "other/planner", "other/zombie", "teams"]
    assert [judge(bound, agent=name).outcome for name in names] == ["deny", "deny", "deny", "allow", "allow"]


def test_a_stored_policy_that_does_not_parse_denies():
    assert Policy({"house": unreadable()}).judge(Facts(action="run")).outcome == "deny"


def test_the_baseline_keeps_private_keys_from_models_and_remote_tools():
    text = "-----BEGIN RSA PRIVATE KEY-----\n" + "A" * 64
    assert judge(action="model", text=text).rules == ("baseline/private-keys",)
    assert judge(tool="crm/send", text=json.dumps({"body": text})).outcome == "deny"
    assert judge(tool="write_file", text=text).outcome == "allow"
    assert judge(action="model", text="What follows -----BEGIN PRIVATE KEY----- in a file?").outcome == "allow"


def test_validate_applies_the_platforms_rules_and_the_namespaces_own(tmp_path):
    rules = policy(rule("described", "admit", when='object.kind == "Agent" && object.spec.description == ""'))
    statuses = [
        cli("validate", write(tmp_path, within(place, rules), agent("a", ECHO))).exit_code
        for place in ("hivelet-system", "default", "other")
    ]
    assert statuses == [2, 2, 0]


def test_policy_test_tries_sample_actions(tmp_path):
    result = cli("policy", "test", SUPPORT, "--cases", SUPPORT / "tests/cases.yaml")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "5 passed, 0 failed.")
    case = {"name": "big", "action": "tool", "tool": "crm/refund", "args": {"amount": 500}}
    for given, status, message in (
        ([{**case, "expect": "allow"}], 1, "cases.yaml:1: Expected allow, and got ask by default/house-rules/large-"),
        ([{**case, "expect": "ask", "rule": "refunds"}], 1, "Expected ask by `refunds`"),
        ([{**case, "expect": "ask", "arg": {}}], 2, "Did you mean `args`?"),
        ([{**case, "args": {}, "expect": "deny", "rule": "large-refunds"}], 1, "cannot be evaluated"),
        ([], 2, "There is no case here."),
        (case, 2, "This must be a list of cases"),
    ):
        (tmp_path / "cases.yaml").write_text(yaml.safe_dump(given))
        result = cli("policy", "test", SUPPORT, "--cases", tmp_path / "cases.yaml")
        assert (result.exit_code, message in result.output) == (status, True), result.output


def test_a_case_is_filled_in_as_the_gateway_would(tmp_path):
    when = 'text.contains("secret") && object.kind == "Agent" && args.items.exists(model, model.id == 1)'
    manifests = write(tmp_path, within("billing", policy(rule("r", "run", when=when))))
    case = {"name": "a", "action": "run", "args": {"text": "my secret", "items": [{"id": 1}]}}
    (tmp_path / "cases.json").write_text(json.dumps([{**case, "expect": "deny", "rule": "r"}]))
    assert cli("policy", "test", manifests, "--cases", tmp_path / "cases.json").exit_code == 0


async def test_no_tool_hides_in_a_pattern_or_in_a_runs_plan(start, crm):
    team = swarm(tools=["crm/*"], zombies={"mcpServers": [crm.spec()]})
    rules = policy(rule("drops", "plan", when='"crm/drop_customers" in plan.tools'), rule("all", "run", "ask"))
    async with start(team, rules) as hive:
        id = await hive.submit("team", plan=[{"id": "a", "instruction": "Go.", "tools": ["crm/d*"]}])
        question = await hive.question(id)
        assert 'tools: ["crm/d*"]' in question.text
        await hive.answer(question)
        assert "house/drops" in (await hive.result(id)).error.message


async def test_a_rule_can_stop_each_action(start, model):
    code = """
    @agent.task
    async def main(ctx):
        await ctx.tool("list_files")
        await ctx.invoke("Hi")
        return await ctx.call("team", plan=[{"id": "one", "tool": "list_files"}])
    """
    documents = [agent("a", code, tools=["list_files"], agents=["team"]), swarm(tools=["list_files"])]
    documents.append(profile(model.url))
    model.script = lambda request: "Hello"
    conditions = {
        "run": 'caller.name == "tester" && args.n == 1 && object.kind == "Agent"',
        "tool": 'tool == "list_files" && object.readOnly && args.path == "."',
        "model": 'model.profile == "scripted" && text == "Hi"',
        "call": 'object.name == "team" && run.tokens == 15',
        "plan": 'plan.tools == ["list_files"] && !plan.declared && caller.chain == ["a"]',
        "spawn": 'object.name == "one" && run.depth == 1',
    }
    async with start(*documents) as hive:
        assert (await hive.run("a", {"n": 1})).state == "completed"
        for action, when in conditions.items():
            await hive.publish(*documents, policy(rule(action, action, when=when, message="Not that.")))
            run = await hive.run("a", {"n": 1})
            assert (run.state, run.error.reason) == ("rejected" if action == "run" else "failed", "Denied")
            assert f"Not that. (rule `default/house/{action}`)" in run.error.message


async def break_rule(bench, documents):
    await bench.publish(*documents, policy(rule("r", "tool model call", "audit", "args.missing > 1")))


async def lose_catalog(bench, documents):
    store = bench.engine.catalog_store
    assert await store.put(bench.catalog.model_copy(update={"tenant": ""}), await store.published("default"))


async def break_audit(bench, documents):
    await bench.engine.database.redis.set(bench.engine.database.key(bench.catalog.tenant, "audit"), "no stream")


@pytest.mark.parametrize(
    ("fault", "message"),
    [(break_rule, "cannot be evaluated"), (lose_catalog, "rules are not known"), (break_audit, "could not be stored")],
)
async def test_a_fault_in_the_guardian_denies(bench, crm, model, fault, message):
    documents = [agent("a", tools=["crm/*", "read_file"], agents=["a"], mcpServers=[crm.spec()]), profile(model.url)]
    await bench.publish(*documents)
    id = await bench.submit()
    lease = await bench.take()
    await fault(bench, documents)
    effects = [use(lease, "crm/refund", amount=1), permit(lease, key="1"), complete(lease, key="2")]
    for effect in (*effects, call(lease, "a", key="3")):
        error = (await bench.perform(effect)).error
        assert (error.reason, message in error.message) == ("Denied", True), error
    assert (crm.calls, model.requests, await bench.states(id)) == ([], [], ["running"])


async def test_a_planner_gets_no_tool_that_the_swarm_lacks(start):
    planner = """
    @agent.task
    async def main(ctx):
        note("planning")
        await gate("go")
        return [{"id": "one", "instruction": "Go.", "tools": ["write_file"]}]
    """
    rest = {"planner": {"agent": "own"}, "approval": "never"}
    async with start(swarm(tools=["read_file"], **rest), agent("own", planner)) as hive:
        id = await hive.submit("team")
        await hive.noted("planning")
        await hive.publish(swarm(tools=["read_file", "write_file"], **rest), agent("own", planner))
        hive.open("go")
        run = await hive.result(id)
        assert (run.error.reason, "`write_file`" in run.error.message, len(run.tasks)) == ("Denied", True, 2)


async def test_a_new_deny_rule_binds_a_running_swarm_at_once(start, tmp_path):
    waits = f"import os, time\nopen({str(tmp_path / 'up')!r}, 'w')\n"
    waits += f"while not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.01)"
    plan = [python("one", waits), python("two", f"open({str(tmp_path / 'ran')!r}, 'w')", dependsOn=["one"])]
    async with start(swarm()) as hive:
        id = await hive.submit("team", plan=plan)
        await until((tmp_path / "up").exists)
        await hive.publish(swarm(), policy(rule("no-code", "tool", when='tool == "run_python"')))
        hive.open("go")
        assert "no-code" in (await hive.result(id)).error.message
    assert not (tmp_path / "ran").exists()
