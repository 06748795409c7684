"""The manual's code is run, its manifests are checked, and its links lead somewhere."""

import ast
import asyncio
import json
import re
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager
from datetime import date

import jsonschema
import pytest
import typer
import yaml
from pydantic import BaseModel

import hivelet
from hivelet.cli.app import app
from hivelet.cli.commands.guardian.policy_test import Case
from hivelet.evaluation.cases import SavedCase
from hivelet.patterns import Tool
from hivelet.resources.kinds.policy import PolicySpec
from hivelet.resources.kinds.registry import KINDS
from hivelet.testing import tool_call
from tests.support.cli import hivelet as command_line
from tests.support.docs import PAGES, blocks, commands
from tests.support.documents import pdf, png
from tests.support.manifests import ECHO, ROOT, agent, resource, swarm, write
from tests.support.servers.model import sent_files, sent_text
from tests.support.servers.programs import free_port, listens
from tests.support.waiting import until

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
CHART = json.loads((ROOT / "charts/hivelet/values.schema.json").read_text())


class Order(BaseModel):
    item: str = "jar"


def _load_orders(day: date) -> list[Order]:
    return [Order(item=str(day))]


def agent_of(page, *indexes, inside=None, after=""):
    """With `inside`, the blocks are a task's body, which then returns that."""
    code = "\n".join(blocks("python", page)[index] for index in indexes)
    if inside:
        code = f"@agent.task\nasync def main(ctx, text: str):\n{textwrap.indent(code, '    ')}    return {inside}\n"
    names = {name: getattr(hivelet, name) for name in hivelet.__all__} | dict.fromkeys(
        ("Order", "Receipt", "Verdict", "Invoice"), Order
    )
    names |= {"agent": hivelet.Agent(), "asyncio": asyncio, "date": date, "load_orders": _load_orders}
    exec(code + after, names)
    return names["agent"]


def test_no_python_block_is_left_out():
    counts = {
        "README.md": 1,
        "docs/architecture.md": 4,
        "docs/tutorial.md": 1,
        "docs/concepts/durability.md": 3,
        "docs/concepts/events.md": 2,
        "docs/concepts/files.md": 2,
        "docs/concepts/memory.md": 3,
        "docs/concepts/model-selection.md": 1,
        "docs/concepts/models.md": 2,
        "docs/concepts/patterns.md": 4,
        "docs/concepts/routing.md": 2,
        "docs/concepts/sessions.md": 2,
        "docs/concepts/steps-and-tasks.md": 5,
        "docs/concepts/tools.md": 1,
        "docs/guides/call-an-agent.md": 3,
        "docs/guides/read-invoices.md": 3,
        "docs/guides/test-an-agent.md": 3,
        "docs/guides/use-langgraph.md": 2,
        "docs/guides/use-openai-agents.md": 2,
        "docs/guides/use-pydantic-ai.md": 2,
    }
    assert {str(page.relative_to(ROOT)): len(found) for page in PAGES if (found := blocks("python", page))} == counts


async def test_the_agents_and_the_clients_of_the_manual(hive, tmp_path, embedder, capsys):
    calls = "@agent.task\nasync def main(ctx):\n    return [await ctx.tool(cancel_order, id=1), charge.__name__]"
    steps = "docs/concepts/steps-and-tasks.md"
    agents = {
        "concierge": agent_of("README.md", 0),
        "graph": agent_of(steps, 0),
        "day": agent_of(steps, 1),
        "tools": agent_of("docs/concepts/tools.md", 0, after=blocks("python", steps)[3] + calls),
        "export": agent_of("docs/concepts/durability.md", 2),
        "shop": agent_of("docs/concepts/events.md", 0, 1),
        "cook": agent_of("docs/concepts/memory.md", 0, inside="known"),
        "finder": agent_of("docs/concepts/routing.md", 0, inside="found[0].name"),
        "teller": agent_of("docs/concepts/routing.md", 1, inside="chosen.type"),
        "lead": agent_of("docs/concepts/patterns.md", 3),
    }
    checker = agent("checker", ECHO, description="Mends a broken screen.")
    manifests = [
        *(agent(name, agents=["checker"]) for name in ("day", "finder", "lead")),
        agent("shop", events={"publish": ["order.*"], "subscribe": ["payment.received", "stock.*"]}),
        agent("teller", events={"publish": ["parcel.*"]}),
        agent("porter", description="Sends parcels.", events={"subscribe": ["parcel.sent"]}),
        agent("tools", tools=["crm/find_invoice"], mcpServers=[{"name": "crm", "url": "http://127.0.0.1:1/mcp"}]),
        agent("greeter", ECHO),
    ]
    hive.start(write(tmp_path, checker, *manifests), agents=agents).model.script = lambda request: "Honey."
    assert [hive.run(name, " Why? ").result for name in ("concierge", "graph")] == ["Honey."] * 2
    assert hive.run("day", {"day": "2027-01-31"}).result == [{"item": "2027-01-31"}]
    assert hive.run("export", {"day": "2027-01-31"}).result == "Exported 2027-01-31."
    assert hive.run("tools").result == ["Canceled 1.", "charge"]
    assert "vegetarian" in hive.run("cook", "Hi").result
    assert hive.run("finder", "Hi").result == "checker"
    replies = {
        "List in `next`": {"reason": "Done.", "next": []},
        "Which event": {"reason": "Fits.", "event": "parcel.sent"},
    }
    hive.model.script = lambda request: next(
        (reply for cue, reply in replies.items() if cue in hive.model.heard()), "{}"
    )
    assert hive.run("lead", "Hi").result["answer"] == "{}"
    assert hive.run("teller", "Hi").result == "parcel.sent"
    async with hivelet.Client(hive.url, hive.token) as client:
        (run,) = (await client.publish("stock.low", {"item": "wax"}, id="order-1")).values()
        await client.publish("payment.received", subject="order-1")
        assert hive.wait(run).state == "completed"
        for page, index, shown in (
            ("guides/call-an-agent", 0, "'text': 'ada'"),
            ("guides/call-an-agent", 1, "'text': 'ada'"),
            ("guides/call-an-agent", 2, '"text": "ada"'),
            ("concepts/sessions", 0, ""),
            ("concepts/model-selection", 0, "qwen"),
        ):
            code = blocks("python", f"docs/{page}.md")[index].replace("http://localhost:8080", hive.url)
            program = compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            await (eval(program, {"token": hive.token, "hive": client}) or asyncio.sleep(0))
            assert shown in capsys.readouterr().out
    assert "Rome" in hive.model.heard(-2)
    assert "three days" in hive.model.heard()


def test_the_tasks_and_the_patterns_of_the_manual(hive, tmp_path):
    team = ["writer", "editor", "french", "german"]
    agents = {
        "triage": agent_of("docs/concepts/steps-and-tasks.md", 4),
        "relay": agent_of("docs/concepts/steps-and-tasks.md", 2),
        "till": agent_of("docs/concepts/durability.md", 1),
        "filer": agent_of("docs/concepts/durability.md", 0),
        "tally": agent_of("docs/concepts/memory.md", 2, inside="votes"),
        "chat": agent_of("docs/concepts/sessions.md", 1),
        "convert": agent_of("docs/concepts/patterns.md", 0),
        "press": agent_of("docs/concepts/patterns.md", 1),
        "invoices": agent_of("docs/concepts/patterns.md", 2),
    }
    agents |= {name: Tool(lambda text, name=name: f"{text} {name}") for name in team}
    manifests = agent("press", agents=team), agent("invoices", events={"subscribe": ["invoice.*"]})
    manifests += agent("relay", agents=team), agent("till", events={"subscribe": ["sale.*", "shop.*"]})
    ticket = {"title": "No sound", "urgent": True}
    hive.start(write(tmp_path, *manifests), agents=agents).model.script = [ticket, "Hello.", "Still here."]
    assert hive.run("triage", "It is silent!").result == ticket
    asked = hive.run("filer", "a leak")
    assert hive.answer(asked, "Do.").result == f"{asked.question.split()[2]}: Do."
    assert hive.run("tally", "Hi").result == 1
    assert hive.run("relay", "Hi").result == "Hi writer"
    till = hive.run("till", wait=False)
    for type, amount in (("sale.made", 2), ("sale.made", 3), ("shop.closed", 0)):
        hive.publish(type, {"amount": amount})
    assert hive.wait(till).result == 5
    assert [hive.run("chat", "Hi", context="one").result for _ in range(2)] == ["1. Hello.", "2. Still here."]
    assert hive.run("convert", {"miles": 26.2}).result == 42.2
    assert hive.run("press", "Hi").result == ["Hi writer editor french", "Hi writer editor german"]
    (run,) = hive.publish("invoice.sent", {"amount": 40}, subject="A-1").values()
    for payer, amount in (("bob", 39), ("ada", 40)):
        hive.publish("invoice.paid", {"by": payer, "amount": amount}, subject="A-1")
    assert hive.wait(run).result == {"state": "paid", "data": {"invoice": "A-1", "amount": 40, "payer": "ada"}}


def test_the_files_the_documents_and_the_loop_of_the_manual(hive, tmp_path, embedder):
    report = "await ctx.step((ctx.files / 'outputs/report.md').write_text, text)\n"
    handing = textwrap.indent(report + blocks("python", "docs/concepts/files.md")[1] + "return review", "    ")
    agents = {
        "reader": agent_of("docs/concepts/files.md", 0),
        "library": agent_of("docs/concepts/memory.md", 1, inside="added.stored, best.metadata"),
        "loop": agent_of("docs/concepts/models.md", 0),
        "client": agent_of("docs/concepts/models.md", 1),
    }
    author = agent("author", f"@agent.task\nasync def main(ctx, text: str):\n{handing}", agents=["checker"])
    hive.start(write(tmp_path, author, agent("checker")), agents=agents).model.script = sent_text
    files = {"invoice.pdf": pdf("Total: 41.50"), "receipt.png": png("Total: 99")}
    assert "Total: 41.50" in hive.run("reader", "What is the total?", files=files).result
    assert sent_files(hive.model.requests[-1]) == [files["receipt.png"]]
    assert "[File: inputs/report.md]\nAll is well." in hive.run("author", "All is well.").result
    terms = {"terms.pdf": pdf(*["Prices include tax."] * 11, "The notice period is three months.")}
    assert hive.run("library", "Hi", files=terms).result == [["terms.pdf"], {"source": "terms.pdf", "page": 12}]
    hive.model.script = [tool_call("opening_hours"), "Until five."]
    assert (hive.run("loop", "How late?").result, hive.model.heard()) == ("Until five.", "From 9 to 17.")
    hive.model.script = ["Hello."]
    assert (hive.run("client", "Hi").result, hive.model.requests[-1]["temperature"]) == ("Hello.", 0)


async def test_the_rule_on_images_covers_every_image(tmp_path):
    (rule,) = (each for each in blocks("yaml", "docs/kinds/guardianpolicy.md") if "own-images" in each)
    rules = write(tmp_path, resource("GuardianPolicy", "images", rules=yaml.safe_load(rule)))
    cases = [
        {"name": f"{expect} {index}", "action": "admit", "object": manifest, "expect": expect}
        | ({"rule": "own-images"} if expect == "deny" else {})
        for image, expect in (("registry.example.com/a:1", "allow"), (None, "allow"), ("other/a:1", "deny"))
        for given in [{"image": image} if image else {}]
        for index, manifest in enumerate([agent("a", **given), agent("a", sandbox=given), swarm(zombies=given)])
    ]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    done = await command_line("policy", "test", rules, "--cases", tmp_path / "cases.json")
    assert done.status == 0, done.out + done.err


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    """The tutorial's finished project, as the present folder."""
    model, first_agent, last_agent, policy = blocks("yaml", "docs/tutorial.md")
    assert last_agent.startswith(first_agent)
    (code,) = blocks("python", "docs/tutorial.md")
    files = {"model.yaml": model, "agent.yaml": last_agent, "policy.yaml": policy, "billing.py": code}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("billing", None)


def test_the_tutorials_agent_holds_only_the_large_refund(hive, tutorial):
    hive.start(".").model.script = [
        tool_call("find_invoice", invoice="A-1"),
        tool_call("refund", invoice="A-1", amount=40),
        "Done.",
        tool_call("refund", invoice="A-2", amount=250),
        "Done too.",
    ]
    assert hive.run("support", "Please refund invoice A-1.").result == "Done."
    assert [hive.model.heard(index) for index in (1, 2)] == ["40 was paid for A-1.", "Refunded 40 for A-1."]
    held = hive.run("support", "Please refund invoice A-2.")
    assert "A refund over 100 needs approval." in held.question
    assert hive.answer(held, "yes").result == "Done too."


@pytest.mark.parametrize(("index", "requests"), [(0, 2), (1, 2), (2, 0)], ids=["approval", "script", "patch"])
def test_the_manuals_own_tests(hive, tutorial, monkeypatch, index, requests):
    exec(blocks("python", "docs/guides/test-an-agent.md")[index], names := {})
    (test,) = (each for name, each in names.items() if name.startswith("test_"))
    test(*(hive, monkeypatch)[: test.__code__.co_argcount])
    assert len(hive.model.requests) == requests


def test_the_chatbot_routes_by_examples_and_shares_what_it_remembers(hive, tmp_path, embedder):
    (tmp_path / "concierge.yaml").write_text(blocks("yaml", "docs/guides/build-a-chatbot.md")[0])
    hive.start(tmp_path).model.script = [tool_call("remember", text="The user is vegetarian."), "Dal.", "Go."]
    first = hive.run("concierge", "I am vegetarian. What should I cook tonight?", context="one")
    second = hive.run("concierge", "Plan a weekend in Paris.", context="two")
    assert [(run.tasks[-1][0], run.result) for run in (first, second)] == [("kitchen", "Dal."), ("travel", "Go.")]
    assert "The user is vegetarian." in hive.model.requests[-1]["messages"][0]["content"]


@asynccontextmanager
async def guide_with_its_server(page, folder):
    """Starts the server of a guide's first command on a free port, and writes the guide's manifests for that port."""
    port, script = free_port(), blocks("sh", page)[0].split()[1]
    (folder / "guide.yaml").write_text(re.sub(r"localhost:\d+", f"127.0.0.1:{port}", blocks("yaml", page)[0]))
    server = await asyncio.create_subprocess_exec(sys.executable, ROOT / script, str(port))
    try:
        await until(lambda: listens(port))
        yield folder
    finally:
        server.kill()
        await server.wait()


async def test_the_guide_to_mcp_servers(hive, tmp_path):
    async with guide_with_its_server("docs/guides/connect-an-mcp-server.md", tmp_path) as folder:
        hive.start(folder).model.script = [tool_call("crm/find_invoice", id="A-2"), "250."]
        assert hive.run("support", "How much was paid for invoice A-2?").result == "250."
        assert "250 paid" in hive.model.heard()


async def test_the_guide_to_tool_servers(hive, tmp_path):
    page = "docs/guides/add-a-tool-server.md"
    (tmp_path / "mcp.json").write_text(blocks("json", page)[0])
    (tmp_path / "clock.yaml").write_text(blocks("yaml", page)[0])
    assert (await command_line(*commands(page)[0], cwd=tmp_path)).status == 0
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    hive.start(tmp_path).model.script = [tool_call("time/convert_time", **noon), "21:00."]
    assert hive.run("clock", "What time is it in Tokyo when it is noon in UTC?").result == "21:00."
    assert "T21:00:00+09:00" in hive.model.heard()


async def test_the_guide_to_external_agents(hive, tmp_path):
    async with guide_with_its_server("docs/guides/add-an-external-agent.md", tmp_path) as folder:
        assert hive.start(folder).run("choir", "hello").result == "HELLO!"


def test_the_sdk_reference_has_every_public_name():
    surface = (ROOT / "tests/data/surface/python.txt").read_text()
    lines = (line for line in surface.splitlines() if not line.startswith("reason "))
    names = {name for line in lines for name in re.findall(r"(?<![=\w'<])[a-zA-Z]\w*", line)}
    shown = set(re.findall(r"\w+", (ROOT / "docs/reference/sdk.md").read_text()))
    assert names - shown - {"extra_data"} == set()


def test_the_site_builds_in_strict_mode(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_index_links_every_page():
    linked = {ROOT / "docs" / path for path in re.findall(r"\]\((.*?\.md)\)", (ROOT / "docs/index.md").read_text())}
    assert set((ROOT / "docs").rglob("*.md")) - linked == {ROOT / "docs/index.md"}


def fits(found):
    """Whether it is a manifest, or a part of one, of the chart's values or of a file of cases."""
    if isinstance(found, list) and "input" in found[0]:
        return all(map(SavedCase.model_validate, found))
    if isinstance(found, list):
        return all(Case.model_validate(each) if "expect" in each else PolicySpec(rules=[each]) for each in found)
    if found.keys() <= CHART["properties"].keys():
        return jsonschema.Draft7Validator(CHART).is_valid(found)
    if "kind" in found:
        return KINDS[found["kind"]].model_validate(
            {"apiVersion": "hivelet.dev/v1alpha1", "metadata": {"name": "a"}} | found
        )
    specs = {name: kind.model_fields["spec"].annotation for name, kind in KINDS.items()}
    for part in [found["spec"]] if "spec" in found else [{key: value} for key, value in found.items()]:
        name = next(
            name for name, spec in specs.items() if part.keys() <= {each.alias for each in spec.model_fields.values()}
        )
        specs[name].model_validate(part | ({"swarm": "team"} if name == "Run" and "agent" not in part else {}))
    return True


@pages
def test_manifests_commands_and_links(page):
    for found in (each for block in blocks("yaml", page) for each in yaml.safe_load_all(block)):
        assert "resource.customizations" in found or fits(found)
    for arguments in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("hivelet", arguments)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles]
