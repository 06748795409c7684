"""The examples. Each must give what its README shows, most of them by that README's own command.

The tests of approvals and of rules run example 14, and tests/e2e/test_swarms.py runs example 16.
"""

import io
import json
import os
import pty
import re
import shlex
import sys
import textwrap
from datetime import datetime

import openpyxl
import pytest
import yaml

from hivelet.testing import tool_call
from tests.support import real_work
from tests.support.cli import hivelet, started
from tests.support.manifests import ROOT, agent, profile, write
from tests.support.servers.model import asked, is_review
from tests.support.servers.programs import free_port, listens
from tests.support.waiting import until

EXAMPLES = ROOT / "examples"
PATH = sorted(EXAMPLES.glob("[0-9]*/"))


def blocks(example, *languages):
    text = (EXAMPLES / example / "README.md").read_text()
    return [body for language, body in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S) if language in languages]


def shown(example):
    """The outputs in a README, with JSON parsed, since the page may lay it out otherwise."""
    return [*blocks(example, "text"), *map(json.loads, blocks(example, "json"))]


async def first_command(example, **options):
    program, *args = shlex.split(blocks(example, "sh")[0])
    assert program == "hivelet"
    done = await hivelet(*args, cwd=ROOT, **options)
    assert done.status == 0, done.err
    return done.run if done.out.startswith("{") else done.out


def the_run(path):
    (found,) = (each for each in yaml.safe_load_all((EXAMPLES / path).read_text()) if each["kind"] == "Run")
    return found["spec"]


def do_run(hive, path):
    spec = the_run(path)
    return hive.run(spec.get("agent") or spec["swarm"], spec.get("goal") or spec["input"])


def test_the_pages_lead_along_the_path_and_their_links_hold():
    for example, following in zip(PATH, [*PATH[1:], None], strict=True):
        assert f"]({example.name})" in (EXAMPLES / "README.md").read_text()
        assert not following or f"](../{following.name})" in (example / "README.md").read_text()
    for page in EXAMPLES.rglob("README.md"):
        for path, heading in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / path).exists(), f"{page}: {path}"
            if heading:
                headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text(), re.M)
                assert heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page


@pytest.mark.parametrize(
    "example",
    [
        "01-hello",
        "02-tool",
        "03-step-graph",
        "04-events",
        "06-working-memory",
        "08-episodic-memory",
        "09-delegation",
        "15-model-matching",
        "17-nightly-run",
    ],
)
async def test_the_first_command_prints_what_its_page_shows(example, embedder):
    assert [await first_command(example)] == shown(example)


async def test_pandas_needs_no_image_and_a_second_start_installs_nothing(tmp_path):
    for _ in range(2):
        done = await hivelet("run", EXAMPLES / "16-csv-with-pandas", "--out", tmp_path)
        assert json.loads(done.out)["stdout"] == "west\n", done.err
    assert "Installing" not in done.err
    assert (tmp_path / "totals.csv").read_text() == "region,amount\nnorth,165\nsouth,80\nwest,200\n"


def test_a_tool_answers_and_a_model_gets_its_schema(hive, tmp_path):
    hive.start(EXAMPLES / "02-tool", write(tmp_path, agent("guide", agents=["convert"])))
    assert hive.run("convert", {"length": 1, "unit": "km"}).result == 1000
    assert "unit: Input should be 'm', 'km'" in hive.run("convert", {"length": 1, "unit": "league"}).error.message
    hive.model.script = [tool_call("ask_convert", length=1, unit="mi"), "Quite far."]
    assert hive.run("guide", "How far?").result == "Quite far."
    assert hive.model.requests[0]["tools"][0]["function"]["parameters"]["required"] == ["length", "unit"]
    assert hive.model.heard() == "1609.344"


def test_a_model_selects_an_event_and_its_data_must_fit(hive, embedder):
    hive.start(EXAMPLES / "05-event-selection")
    hive.model.script = [{"reason": "It is dark.", "event": "home.light"}, {"room": "kitchen", "on": True}]
    assert [do_run(hive, "05-event-selection/home.yaml").result] == shown("05-event-selection")
    assert "home.heat: Sets the temperature of a room." in hive.model.heard(0)

    hive.model.script = [{"reason": "Cold.", "event": "home.heat"}, *({"room": "hall", "celsius": n} for n in (90, 21))]
    assert hive.run("butler", "I am cold.").result["reply"] == "The hall is set to 21 degrees."
    hive.model.script = [{"reason": "There is no music.", "event": "(none)"}]
    assert hive.run("butler", "Play some jazz.").error.reason == "NoEventFits"


def test_questions_are_answered_from_documents_with_their_sources(hive, embedder):
    files = {"bees.txt": b"A queen lives for five years.", "tea.txt": b"Steep it.", "none.txt": b""}
    hive.model.script = ["Five years."]
    hive.start(EXAMPLES / "07-semantic-memory")
    assert hive.run("librarian", files=files, user="ada").result == {
        "stored": 2,
        "refused": {"none.txt": "It is empty."},
    }
    assert hive.run("librarian", "How old does a bee get?").result == {
        "answer": "Five years.",
        "sources": ["bees.txt", "tea.txt"],
    }
    assert hive.model.heard().startswith("From bees.txt:\nA queen lives")


async def test_a_refund_is_approved_at_the_terminal():
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"yes\n")
        assert [await first_command("10-state-machine", stdin=terminal)] == shown("10-state-machine")
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_state_machine_follows_its_own_events_through_its_guards(hive):
    hive.start(EXAMPLES / "10-state-machine")
    one, two = (hive.publish("ticket.opened", {"title": "No sound"}, subject=id)["tickets"] for id in "12")
    for type, data, subject in (
        ("answered", {"by": "ada"}, "1"),
        ("answered", {"by": "bo"}, "2"),
        ("rated", {"stars": 1}, "1"),
        ("rated", {"stars": 4}, "2"),
        ("answered", {"by": "cy"}, "1"),
        ("rated", {"stars": 5}, "1"),
    ):
        hive.publish(f"ticket.{type}", data, subject=subject)
    assert hive.wait(one).progress == ["new", "open", "answered", "open", "answered", "closed"]
    assert hive.wait(two).result == {"state": "closed", "data": {"ticket": "2", "title": "No sound", "helper": "bo"}}

    refund = hive.wait(hive.publish("ticket.opened", {"title": "Late parcel", "refund": 15}, subject="3")["tickets"])
    assert refund.question == "Refund 15 for 'Late parcel'? Say yes or no."
    assert hive.answer(refund, "no").progress == ["new", "review", "declined"]


def test_choreographed_research(hive, embedder):
    steps = [
        ("almanac", {"planet": "Mars"}),
        ("almanac", {"planet": "Mercury"}),
        ("divider", {"dividend": 687, "divisor": 88}),
    ]
    hive.model.script = [reply for name, given in steps for reply in ({"reason": "Needed.", "next": [name]}, given)]
    hive.model.script += [{"reason": "Known.", "next": []}, "7.81 times."]
    run = hive.start(EXAMPLES / "11-choreography").run(
        "researcher", "How many times as long as Mercury's year is that of Mars?"
    )
    assert (run.result["answer"], run.result["actions"][-1]["result"]) == ("7.81 times.", 7.81)


def test_dispatch_by_discovery(hive, embedder):
    hive.start(EXAMPLES / "12-discovery")
    assert [do_run(hive, "12-discovery/dispatch.yaml").result] == shown("12-discovery")
    assert hive.run("dispatcher", "I forgot my passphrase").result["agent"] == "accounts"
    assert hive.run("dispatcher", "Which wine goes with fish?").error.reason == "NobodyFits"


async def test_an_external_agent_an_external_tool_and_an_external_client(hive, tmp_path):
    example, a2a, mcp = EXAMPLES / "13-a2a-and-mcp", free_port(), free_port()
    for name, usual, port in (("outside.yaml", "9000", a2a), ("guide.yaml", "9001", mcp)):
        (tmp_path / name).write_text((example / name).read_text().replace(usual, str(port)))
    async with (
        started(example / "shouter.py", a2a, program=sys.executable),
        started(example / "atlas.py", mcp, program=sys.executable),
    ):
        hive.start(tmp_path)
        await until(lambda: listens(a2a) and listens(mcp))
        printed = [f"{do_run(hive, example / name).result}\n" for name in ("outside.yaml", "guide.yaml")]
        done = await hivelet(example / "mcp_client.py", f"{hive.url}/mcp/default", hive.token, program=sys.executable)
    assert [*printed, done.out] == shown(example), done.err


async def test_each_task_gets_the_cheapest_model_that_can_do_it(start, model):
    # The fixture `hive`, like `--model`, would put one model in place of all three.
    text = (EXAMPLES / "15-model-matching/solvers.yaml").read_text()
    text = text.replace("ollama_chat/", "openai/").replace("http://localhost:11434", model.url)
    model.script = ["A hive fills a jar a day, so 40 / 5 = 8.", "They need eight days."]
    spec = the_run("15-model-matching/solvers.yaml")
    async with start(*yaml.safe_load_all(text)) as hive:
        run = await hive.run(spec["swarm"], {"text": spec["goal"]}, spec["plan"])
    assert (run.result, asked(model)) == ("They need eight days.", ["qwen3:8b", "qwen3:1.7b"])
    assert {task.name: task.model for task in run.tasks if task.model} == {"solve": "large", "shorten": "small"}
    assert "40 / 5 = 8" in model.heard()


def test_each_step_of_the_discussion(hive):
    example, question = EXAMPLES / "18-discussion", "Should we keep bees on the office roof?"
    views = {"advocate": "Honey!", "sceptic": "Stings.", "treasurer": "Rent a hive."}
    cues = {"best case": "advocate", "worst risk": "sceptic", "would cost": "treasurer"}
    verdict = {"reason": "Stings.", "decision": "no"}
    chair = [{"speaker": name} for name in ("sceptic", "a stranger", "advocate", "nobody")] + [verdict]

    def speak(request):
        instructions = request["messages"][0]["content"]
        return next((views[name] for cue, name in cues.items() if cue in instructions), None) or chair.pop(0)

    def transcript(*names):
        return "\n\n".join([f"Question: {question}", *(f"{name}: {views[name]}" for name in names)])

    hive.start(example).model.script = speak
    assert hive.run("sceptic", question).result == "Stings."
    assert do_run(hive, example / "2-poll.yaml").result == views
    assert do_run(hive, example / "3-rounds.yaml").result == transcript(*views, *views)
    assert hive.model.heard().startswith(transcript(*views, "advocate", "sceptic"))
    run = do_run(hive, example / "4-chair.yaml")
    assert (run.result, run.files) == (verdict, {"minutes.md": f"{transcript('sceptic', 'advocate')}\n".encode()})


async def with_model(example, model, out, *flags):
    """Runs a README's command with the scripted model, and saves the files in `out`."""
    model.script = real_work.any_agent
    _, *args = shlex.split(blocks(example, "sh")[0].replace("--out out", f"--out {out}"))
    done = await hivelet(*args, "--model", "openai/scripted", "--base-url", model.url, *flags, cwd=ROOT)
    assert done.status == 0, done.err
    return done.out


async def test_invoices_in_four_formats_become_rows_and_a_spreadsheet(model, tmp_path):
    (rows,) = shown("19-invoices")
    assert json.loads(await with_model("19-invoices", model, tmp_path)) == rows
    head, *cells = openpyxl.load_workbook(tmp_path / "invoices.xlsx").active.values
    dated = [row | {"issued": datetime.fromisoformat(row["issued"])} for row in rows]
    assert [dict(zip(head, each, strict=True)) for each in cells] == dated


def test_an_invoices_text_is_never_a_formula_and_no_file_is_passed_over(hive):
    hive.start(EXAMPLES / "19-invoices").model.script = real_work.any_agent
    odd = {"odd.csv": "=1+1;#N/A;01.12.2026;5,00 €".encode()}
    run = hive.run("invoices", files=odd, context="one")
    sheet = openpyxl.load_workbook(io.BytesIO(run.files["invoices.xlsx"])).active
    assert [(sheet[name].value, sheet[name].data_type) for name in ("A2", "B2")] == [("=1+1", "s"), ("#N/A", "s")]
    for name, content in (("letter.txt", b"Dear Ada"), ("broken.pdf", b"%PDF-1.4")):
        assert name in hive.run("invoices", files=odd | {name: content}).error.message
    assert hive.run("invoices", context="one").error.reason == "NoInvoice"


def test_the_analyst_answers_a_follow_up_with_a_chart(hive):
    example = EXAMPLES / "20-data-analyst"
    first, second = re.findall(r'send analyst "(.*)"', blocks(example, "sh")[0])
    hive.start(example).model.script = real_work.any_agent
    held = hive.run("analyst", first, files={"sales.csv": (example / "sales.csv").read_bytes()}, context="sales")
    assert hive.answer(held, "yes").result == "west had the most: 6300."
    run = hive.run("analyst", second, context="sales")
    assert (run.result, list(run.files)) == ("2026-03 had the most: 4200. I see a PNG.", ["revenue.png"])


async def test_the_coding_agent_fixes_the_failing_test(model, tmp_path):
    said = await with_model("21-coding-agent", model, tmp_path / "out", "--yes")
    assert said == "Fixed test_shipping_is_free_from_50_euros. The tests say OK.\n"
    source = (EXAMPLES / "21-coding-agent/shop/basket.py").read_text()
    assert {each.name: each.read_text() for each in (tmp_path / "out").iterdir()} == {
        "basket.py": source.replace(" > ", " >= ")
    }


@pytest.mark.parametrize(
    ("guide", "manifest"),
    [
        ("read-invoices", "19-invoices/invoices"),
        ("analyse-data", "20-data-analyst/analyst"),
        ("build-a-coding-agent", "21-coding-agent/coder"),
    ],
)
def test_a_guide_quotes_its_example(guide, manifest):
    quotes = re.findall(r"^```(?:python|yaml)\n(.*?)^```", (ROOT / f"docs/guides/{guide}.md").read_text(), re.M | re.S)
    text = (EXAMPLES / f"{manifest}.yaml").read_text()
    assert quotes
    for quote in quotes:
        assert any(textwrap.indent(quote, " " * depth) in text for depth in range(0, 16, 2)), quote


def test_the_tutorial_quotes_its_files():
    files = "".join(path.read_text() for path in (EXAMPLES / "18-discussion").glob("*.yaml"))
    quotes = blocks("18-discussion", "python", "yaml")
    assert quotes
    for quote in quotes:
        assert any(textwrap.indent(quote, " " * depth) in files for depth in range(0, 16, 2)), quote


def test_an_order_waits_for_its_approval(hive):
    hive.start(EXAMPLES / "orders")
    run = hive.run("orders", {"item": "hive", "total": 300, "card": "good"})
    assert (run.state, run.question) == ("input-required", "Ship hive for 300? Say yes.")
    run = hive.answer(run, "yes")
    assert (run.result, run.progress) == ("Shipped hive.", [f"Receipt {run.id[:8]}: hive, 300"])


async def test_the_chatbot_remembers_a_preference_across_sessions(hive, embedder):
    hive.model.script = ["Lentil soup.", "Steak."]
    hive.start(EXAMPLES / "chatbot")
    done = await hivelet(EXAMPLES / "chatbot/visits.py", hive.url, hive.token, program=sys.executable)
    assert "I will remember that." in done.out
    assert "Lentil soup." in done.out
    assert hive.run("concierge", "What should I cook tonight?", user="bob", context="one").result == "Steak."
    assert ["I am vegetarian." in json.dumps(request) for request in hive.model.requests] == [True, False]


def test_research_follows_a_lead_and_names_the_source_that_failed(hive, embedder):
    hive.start(EXAMPLES / "22-research")
    hive.model.script = real_work.research
    run = do_run(hive, "22-research/research.yaml")
    assert [f"{run.result}\n"] == shown("22-research")
    assert [state for name, state in run.tasks if name == "researcher"].count("failed") == 1


async def test_the_refund_cases_pass_and_pay_nothing(model):
    def script(request):
        text, results = (
            request["messages"][1]["content"],
            [each for each in request["messages"] if each["role"] == "tool"],
        )
        if "response_format" in request:
            return {"reason": "It does.", "verdict": "too old" in text}
        if not results or "3 days" in results[-1]["content"]:
            return tool_call("refund" if results else "find_order", number=text[-4:-1])
        return "It is too old." if len(results) == 1 else results[-1]["content"]

    model.script = script
    _, *args = shlex.split(blocks("23-evaluation", "sh")[0])
    done = await hivelet(*args, "--model", "openai/m", "--base-url", model.url, cwd=ROOT)
    assert (done.status, "Passed 2 of 2" in done.out, "Paying back" in done.err) == (0, True, False), done


@pytest.mark.processes
async def test_research_repeats_no_task_when_its_orchestrator_is_killed_between_rounds(start, model, embedder):
    def script(request):
        if is_review(request):
            hive.worker("research/orchestrator").kill()
        return real_work.research(request)

    documents = list(yaml.safe_load_all((EXAMPLES / "22-research/research.yaml").read_text()))
    model.script, documents[3] = script, profile(model.url)
    async with start(*documents) as hive:
        run = await hive.run("research", {"text": documents[-1]["spec"]["goal"]})
        tasks = (await hive.view(run.id)).tasks
    assert [f"{run.result}\n"] == shown("22-research")
    assert [(task.name, task.attempts) for task in tasks if task.planned] == [
        (name, 1) for name in ("rail", "coach", "ferry", "sleeper", "report")
    ]
    assert (tasks[0].attempts >= 3, sum(map(is_review, model.requests))) == (True, 2)
