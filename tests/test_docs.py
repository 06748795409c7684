"""The manual's code is run, its manifests are checked, and its links lead somewhere."""

import ast
import asyncio
import json
import re
import textwrap
from datetime import date

import jsonschema
import pytest
import typer
import yaml
from pydantic import BaseModel

import hivelet
from hivelet.cli.app import app
from hivelet.cli.commands.guardian.policy_test import Case
from hivelet.resources.kinds.policy import PolicySpec
from hivelet.resources.kinds.registry import KINDS
from tests.support.docs import PAGES, blocks, commands
from tests.support.manifests import ECHO, ROOT, agent, policy, rule, write

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
        "README": 1,
        "capabilities": 1,
        "clients": 1,
        "events": 2,
        "memory": 1,
        "routing": 3,
        "sdk": 5,
        "sessions": 1,
        "testing": 1,
    }
    assert {page.stem: len(found) for page in PAGES if (found := blocks("python", page))} == counts


async def test_the_agents_and_the_clients_of_the_manual(hive, tmp_path, embedder, capsys):
    calls = "@agent.task\nasync def main(ctx):\n    return [await ctx.tool(cancel_order, id=1), charge.__name__]"
    agents = {
        "concierge": agent_of("README.md", 0),
        "graph": agent_of("docs/sdk.md", 0),
        "day": agent_of("docs/sdk.md", 1),
        "tools": agent_of("docs/sdk.md", 2, 3, after=calls),
        "export": agent_of("docs/sdk.md", 4),
        "shop": agent_of("docs/events.md", 0, 1),
        "cook": agent_of("docs/memory.md", 0, inside="known"),
        "finder": agent_of("docs/routing.md", 0, inside="found[0].name"),
        "teller": agent_of("docs/routing.md", 1, inside="chosen.type"),
        "lead": agent_of("docs/routing.md", 2),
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
        for page, shown in (("clients", "'text': 'ada'"), ("sessions", ""), ("capabilities", "qwen")):
            code = blocks("python", f"docs/{page}.md")[0].replace("http://localhost:8080", hive.url)
            program = compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            await (eval(program, {"token": hive.token, "hive": client}) or asyncio.sleep(0))
            assert shown in capsys.readouterr().out
    assert "Rome" in hive.model.heard()


def test_the_manuals_own_test(hive, tmp_path, monkeypatch):
    code = """
    @agent.tool()
    def refund(amount: int) -> str:
        return "Done."

    @agent.task
    async def main(ctx, text: str):
        return await ctx.invoke(text)
    """
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "manifests").mkdir()
    write(folder, agent("support", code), policy(rule("large", "tool", "ask")))
    exec(blocks("python", "docs/testing.md")[0], names := {})
    names["test_a_refund"](hive)
    assert len(hive.model.requests) == 2


def fits(found):
    """Whether it is a manifest, or a part of one, of the chart's values or of a file of cases."""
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
        specs[name].model_validate(part | ({"swarm": "team"} if name == "Run" else {}))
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
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles]
