"""`hivelet eval` and `hivelet runs save`, as a user runs them."""

import json
import signal
from xml.etree import ElementTree

import httpx2
import pytest
import yaml
from aiohttp import web

from hivelet.base.yaml.text import yaml_text
from hivelet.errors import HiveletError
from hivelet.protocol.tasks import RecordedCall
from tests.support.cli import finished, hivelet, started
from tests.support.local_mode import TESTER, retried
from tests.support.manifests import agent, policy, profile, rated, rule, write
from tests.support.servers.model import asked, calls, sent_text
from tests.support.waiting import until

SHOUTING = """
@agent.task
async def main(ctx, text: str):
    if text == "crash":
        raise ValueError("bad \\x00<&>")
    if text == "wait":
        note("waits")
        await gate("never")
    return {"said": text.upper(), "files": [each.name for each in ctx.attachments]}
"""
PAYING = """
@agent.tool
def pay(order: str, euros: int = 1) -> str:
    note(f"paid {order}")
    return f"Receipt for {order}."

@agent.task
async def main(ctx, text: str):
    states = [await ctx.tool("crm/fetch", url="x") for _ in range(2)]
    await ctx.publish("order.paid")
    await ctx.memory.remember("A refund was paid.", shared=True) if ctx.dry else None
    return [await ctx.invoke(text, tools=[pay, "crm/refund"]), states, [each.read_text() for each in ctx.attachments]]
"""


def cases(folder, *written, name="cases.yaml"):
    (folder / name).write_text(yaml_text(list(written)))
    return name


def case(name, input=None, **expect):
    return {"name": name, "input": input or name, "expect": expect}


async def evaluated(folder, *flags, paths=(".",)):
    done = await hivelet("eval", *paths, "--cases", "cases.yaml", "--json", *flags, cwd=folder)
    assert done.out, done.err
    *rows, summary = map(json.loads, done.out.splitlines())
    return done.status, rows, summary


def outcomes(rows):
    return {each["name"]: each["outcome"] for each in rows}


async def test_each_case_is_graded_and_reported_for_people_and_for_ci(tmp_path):
    write(tmp_path, agent("a", SHOUTING))
    (tmp_path / "data.txt").write_text("1")
    cases(
        tmp_path,
        case("hi", equals={"said": "HI", "files": ["data.txt"]}, calls=[]) | {"files": ["data.txt"]},
        case("ho", {"text": "ho"}, contains="ho", schema={"required": ["said"]}),
        case("no", contains=["yes"], calls=["pay"]),
        case("crash"),
    )
    done = await hivelet("eval", "--cases", "cases.yaml", "--junit", "out/junit.xml", cwd=tmp_path)
    assert (done.status, "Passed 2 of 4: 50% (15% to 85%)" in done.out) == (1, True), done
    assert [line.split()[:2] for line in done.out.splitlines() if line[:6] in ("passed", "failed")] == [
        *(["passed", "hi"], ["passed", "ho"], ["failed", "no"], ["failed", "crash"])
    ]
    assert "Expected a call of pay, and it called no tool." in done.out
    (suite,) = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "0"]
    assert suite.find("testcase[@name='crash']/failure").text == "AgentError: ValueError: bad \\x00<&>"


async def test_a_terminal_gets_a_progress_bar_and_ctrl_c_stops_the_runs(tmp_path):
    write(tmp_path, agent("a", SHOUTING))
    cases(tmp_path, case("hi"), case("wait"))
    async with started("eval", "--cases", "cases.yaml", cwd=tmp_path, env={"FORCE_COLOR": "1"}) as process:
        await until((tmp_path / "notes").exists)
        process.send_signal(signal.SIGINT)
        done = await finished(process)
    assert (done.status, "/2" in done.err, "Traceback" in done.err) == (130, True, False), done


async def test_a_baseline_shows_what_got_better_and_worse_and_what_has_changed(tmp_path, model):
    model.script = lambda request: sent_text(request)
    cases(tmp_path, case("a", contains="old"), case("b", contains="new"), case("c", contains="never"))
    write(tmp_path, agent("a", instructions="old"), profile(model.url))
    status, rows, summary = await evaluated(tmp_path, "--save", "before.json", "--repeat", "2")
    assert (status, summary["passed"], summary["total"], summary["tokens"]) == (1, 2, 6, 90)
    assert summary["interval"] == [0.0615, 0.7923]
    assert (await evaluated(tmp_path, "--baseline", "before.json"))[0] == 0
    write(tmp_path, agent("a", instructions="new"), profile(model.url))
    status, now, summary = await evaluated(tmp_path, "--baseline", "before.json")
    changes = {
        "better": ["b"],
        "worse": ["a"],
        "new_failures": [],
        "ungraded": [],
        "versions": ["the instructions of `a`"],
    }
    assert (status, summary["baseline"]) == (1, changes)
    assert now[0]["versions"][0]["code"] == rows[0]["versions"][0]["code"]


async def test_an_outage_is_an_error_even_where_the_agent_goes_on(tmp_path, model, crm):
    def script(request):
        last = request["messages"][-1]
        if "response_format" in request or last["content"] == "down":
            return web.Response(status=401)
        return calls("crm__broken") if last["content"] == "tool's own error" else "Sorry."

    model.script = script
    gone = {"name": "gone", "url": "http://127.0.0.1:1/mcp"}
    write(
        tmp_path,
        agent("a", tools=["crm/*"], mcpServers=[crm.spec()]),
        agent("b", tools=["gone/*"], mcpServers=[gone]),
        profile(model.url),
    )
    cases(tmp_path, case("down"), case("judged", judge="Good?"), case("fine"))
    status, rows, summary = await evaluated(tmp_path, "--to", "a", "--junit", "junit.xml")
    assert (status, outcomes(rows)) == (4, {"down": "error", "judged": "error", "fine": "passed"})
    assert [summary[key] for key in ("passed", "failed", "errors", "rate")] == [1, 0, 2, 1]
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//error")) == 2
    cases(tmp_path, case("tool's own error", contains="Done"))
    assert list(outcomes((await evaluated(tmp_path, "--to", "a"))[1]).values()) == ["failed"]
    cases(tmp_path, case("no tools", contains="Done"))
    assert list(outcomes((await evaluated(tmp_path, "--to", "b"))[1]).values()) == ["error"]


async def test_a_case_that_fails_on_a_fallback_model_is_an_error_and_no_model_is_proven_against_one_that_is_down(
    tmp_path, model
):
    model.script = lambda request: web.Response(status=401) if request["model"] == "large" else "no"
    write(tmp_path, agent("a"), rated(model.url, "small", 0.6, 1), rated(model.url, "large", 0.9, 10))
    cases(tmp_path, case("wants yes", equals="yes"), case("wants no", equals="no"))
    assert outcomes((await evaluated(tmp_path))[1]) == {"wants yes": "error", "wants no": "passed"}
    choice = (await evaluated(tmp_path, "--models", "all"))[2]["choice"]
    assert (choice["is_proven"], choice["incomplete"]) == (False, ["large"])


async def test_the_strongest_model_judges_whatever_model_is_evaluated(tmp_path, model):
    def script(request):
        return (
            {"reason": "It is rude.", "verdict": "please" in sent_text(request)}
            if "response_format" in request
            else "No."
        )

    model.script = script
    write(tmp_path, agent("a"), rated(model.url, "small", 0.3, 1), rated(model.url, "large", 0.9, 10))
    cases(tmp_path, case("please", judge="Polite?"), case("now", judge="Polite?"))
    _, rows, summary = await evaluated(tmp_path, "--models", "small", "--parallel", "1")
    assert (outcomes(rows), rows[1]["problems"]) == (
        {"please": "passed", "now": "failed"},
        ["The judge says no: It is rude."],
    )
    assert asked(model) == ["small", "large"] * 2
    assert (summary["usd"], summary["judge_usd"]) == (pytest.approx(30e-6), pytest.approx(300e-6))


async def test_every_profile_is_tried_and_the_cheapest_that_does_as_well_is_named(tmp_path, model):
    model.script = lambda request: "no" if request["model"] == "tiny" else "yes"
    profiles = [rated(model.url, name, 0.9, price) for name, price in (("tiny", 1), ("mid", 2), ("big", 9))]
    write(tmp_path, agent("a", model={"profile": "big"}), *profiles, profile(model.url, "unpriced"))
    cases(tmp_path, *(case(f"case {n}", equals="yes") for n in range(25)))
    status, _, summary = await evaluated(tmp_path, "--models", "all")
    choice = summary["choice"]
    assert (status, choice["model"], choice["is_proven"], choice["undecided"]) == (0, "mid", True, [])
    assert yaml.safe_load(choice["manifest"]) == {
        "kind": "Agent",
        "metadata": {"name": "a"},
        "spec": {"model": {"profile": "mid"}},
    }
    assert {each["model"]: each["passed"] for each in summary["models"]} == {
        "big": 25,
        "mid": 25,
        "tiny": 0,
        "unpriced": 25,
    }
    cases(tmp_path, case("one", equals="yes"), case("two", equals="yes"))
    done = await hivelet("eval", "--cases", "cases.yaml", "--models", "all", cwd=tmp_path)
    assert ("There are too few cases to tell" in done.out, "profile: mid" in done.out) == (True, True)


async def test_a_run_that_needs_an_approval_is_an_error_without_yes(tmp_path):
    write(tmp_path, agent("a", SHOUTING), policy(rule("ask", "run", "ask")))
    cases(tmp_path, case("hi"))
    status, (row,), _ = await evaluated(tmp_path)
    assert (status, "Pass `--yes`" in row["problems"][0]) == (4, True)
    assert (await evaluated(tmp_path, "--yes"))[0] == 0


@pytest.mark.parametrize("file", ["cases.yaml", "cases.jsonl"])
async def test_a_saved_run_is_a_case_whose_dry_run_pays_nothing(tmp_path, model, crm, file):
    def script(request):
        done = [each["content"] for each in request["messages"] if each["role"] == "tool"]
        return [calls("pay", order=order), calls("crm__refund", invoice="I", amount=5), " ".join(done)][len(done)]

    async def command(*args):
        return await hivelet(*args, cwd=tmp_path)

    model.script, order = script, "A1"
    listening = agent(
        "listener", "@agent.on('order.paid')\ndef heard():\n    note('heard')", events={"subscribe": ["order.paid"]}
    )
    desk = agent("a", PAYING, tools=["crm/*"], mcpServers=[crm.spec()], events={"publish": ["order.paid"]})
    write(tmp_path, desk, listening, profile(model.url))
    (tmp_path / "letter.txt").write_text("Dear shop")
    (tmp_path / file).write_text("# Ours.\n" if file.endswith("yaml") else "")
    async with started("dev", "--port", "0", cwd=tmp_path):
        await until((tmp_path / ".hivelet/dev.json").exists)
        assert (await command("send", "a", "Refund A1.", "--file", "letter.txt")).status == 0
        saved = await command("runs", "save", "--cases", file)
        assert saved.status == 0, saved.err
        assert "`Refund A1.` already" in (await command("runs", "save", "--cases", file)).err
        before = (list(crm.calls), sorted((tmp_path / "notes").read_text().splitlines()))
        assert before == ([("fetch", "x"), ("fetch", "x"), ("refund", 5)], ["heard", "paid A1"])

        dry = await command("eval", "--cases", file, "--to", "a", "--dry")
        assert dry.status == 0, dry
        order = "B2"
        other = await command("eval", "--cases", file, "--to", "a", "--dry")
        assert (other.status, "The recording has no such call of `pay`." in other.out) == (1, True)
        assert (crm.calls, sorted((tmp_path / "notes").read_text().splitlines())) == before
        assert (await command("memory", "export", "--shared")).out == ""

        dev = json.loads((tmp_path / ".hivelet/dev.json").read_text())
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {dev['user_token']}"}) as http:
            body = {"id": "0" * 32, "to": "a", "input": {"input": {}, "recorded": []}}
            assert (await http.post(f"{dev['url']}/api/default/trials", json=body)).status_code == 403
    text = (tmp_path / file).read_text()
    recorded = (yaml.safe_load(text)[0] if file.endswith("yaml") else json.loads(text))["recorded"]
    assert recorded[2] == {"tool": "pay", "arguments": {"order": "A1"}, "result": "Receipt for A1."}
    assert text.startswith("# Ours.") == file.endswith("yaml")


async def test_a_dry_run_gives_recorded_answers_in_order_obeys_denials_and_cannot_be_retried(start, crm):
    code = """
    @agent.task
    async def main(ctx):
        found = [await ctx.tool("crm/fetch") for _ in range(3)]
        found += [await ctx.tool("crm/refund", amount=5), await ctx.request("price.asked")]
        try:
            await ctx.tool("crm/drop_customers")
        except HiveletError as error:
            raise HiveletError(error.reason, repr(found))
    """
    pricing = agent(
        "p", "@agent.on('price.asked')\ndef price(ctx):\n    return ctx.dry", events={"subscribe": ["price.asked"]}
    )
    desk = agent("a", code, tools=["crm/*"], mcpServers=[crm.spec()], events={"publish": ["price.asked"]})
    rules = rule("no", "tool", when='tool == "crm/drop_customers"'), rule("ask", "tool", "ask", 'tool == "crm/refund"')
    answers = [("fetch", "pending"), ("fetch", "done"), ("refund", "paid"), ("drop_customers", "gone")]
    recorded = [RecordedCall(tool=f"crm/{tool}", result=result) for tool, result in answers]
    async with start(desk, pricing, policy(*rules)) as hive:
        run = await hive.run("a", by=TESTER.model_copy(update={"dry": True}), recorded=recorded)
        with pytest.raises(HiveletError, match="an evaluation's"):
            await retried(hive, run)
    assert (run.error.reason, run.error.message) == ("Denied", "['pending', 'done', 'done', 'paid', True]")
    assert crm.calls == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--models", "smal"], "There is no CapabilityProfile `smal`. Did you mean `small`?"),
        (["--baseline", "cases.yaml"], "cases.yaml is not a file that `--save` wrote."),
        (["--save", "cases.yaml"], "`--save` would overwrite the file of `--cases`."),
        ([".", "--context", "prod"], "do not go with a cluster's flags"),
    ],
)
async def test_a_wrong_flag_is_refused_before_any_case_runs(tmp_path, model, flags, message):
    write(tmp_path, agent("a"), profile(model.url, "small"))
    done = await hivelet("eval", "--cases", cases(tmp_path, case("hi")), *flags, cwd=tmp_path)
    assert (done.status, message in done.err, model.requests) == (2, True, []), done.err
