"""Finding out why, what it cost, and which agents work, in Chromium."""

import json
import re
from datetime import UTC, datetime

import pytest
from aiohttp import web
from playwright.async_api import expect

from hivelet.guardian.grants import CallerInfo
from hivelet.testing.model import AssistantMessage, tool_call
from tests.browser.test_console import HOSTILE
from tests.support.browser import console, go, look, tab_to
from tests.support.console_api import Api
from tests.support.manifests import ECHO, agent, native, policy, profile, rated, resource, rule, swarm
from tests.support.servers.model import reply

SCREENS = pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (360, "light")])
ORDERS = """
@agent.tool(read_only=True)
def look_up(order: str) -> str:
    "Finds an order."
    return "It has shipped. " * 3_000 + "THE END"
"""


def screen(width, scheme):
    return {"viewport": {"width": width, "height": 900}, "color_scheme": scheme}


@SCREENS
async def test_a_model_call_and_a_tool_call_open_whole(start, browser, model, width, scheme):
    model.script = [
        AssistantMessage(tool_call("look_up", order=f"A\u200b7 {HOSTILE}"), reasoning_content="Let me look."),
        "It is on its way.",
    ]
    desk = agent("desk", ORDERS, instructions="Be brief.")
    async with (
        start(desk, rated(model.url, "small", 0.9, 2)) as hive,
        console(browser, hive, **screen(width, scheme)) as page,
    ):
        run = await hive.run("desk", {"text": "Where is my order?"})
        await page.goto(f"{hive.started.url}/console/#/runs/{run.id[:8]}")
        first, tool = page.locator(".step").first, page.locator(".step").nth(1)
        await expect(first).to_contain_text(re.compile(r"15 tokens, \$0.000030 · [\d.]+ m?s"))
        await tab_to(page, first.locator("summary").first)
        for said in ("Be brief.", "Where is my order?", "Let me look.", "Finds an order.", "10 in, 5 out"):
            await expect(first).to_contain_text(said)
        await look(page, f"call-{width}-{scheme}")
        await tab_to(page, tool.locator("summary"))
        await expect(tool.locator("pre mark")).to_have_text("\\u200b")
        await expect(tool.locator("pre").last).not_to_contain_text("THE END")
        await tab_to(page, tool.get_by_role("button", name="Show all"))
        await expect(tool.locator("pre").last).to_contain_text("THE END")
        async with page.expect_download() as download:
            await tab_to(page, tool.get_by_role("button", name="Download this step"))
        assert json.loads((await (await download.value).path()).read_text())["text"].endswith("THE END")
        assert await page.locator("main img").count() == 0


async def test_a_failed_run_opens_on_the_error_that_failed_it(start, browser, model):
    code = """
    @agent.task
    async def main(ctx):
        fatal = asyncio.ensure_future(ctx.call("writer", "x" * 30_000 + "LAST"))
        try:
            await ctx.call("flaky")
        except TaskFailed:
            return await fatal
    """
    model.script = lambda request: web.json_response({"error": {"message": "Incorrect API key."}}, status=401)
    flaky = agent("flaky", "@agent.task\ndef main():\n    raise ValueError('Handled.')")
    async with (
        start(agent("boss", code, agents=["writer", "flaky"]), agent("writer"), flaky, profile(model.url)) as hive,
        console(browser, hive) as page,
    ):
        run = await Api(hive).run("boss", "Write.")
        await page.goto(f"{hive.started.url}/console/#/runs/{run['id']}")
        await expect(page.get_by_role("option", name="writer")).to_have_attribute("aria-selected", "true")
        await expect(page.locator(".problem > p").first).to_have_text(
            "The model scripted failed: its provider did not accept the key."
        )
        await expect(page.locator(".step[open]")).to_contain_text("Prompt, 1 message")
        await expect(page.locator(".problem pre").first).to_be_hidden()
        await look(page, "failed-model")
        await tab_to(page, page.locator(".problem summary").first)
        await expect(page.locator(".problem pre").first).to_contain_text("Incorrect API key.")
        await tab_to(page, page.get_by_role("button", name="Show all").first)
        await expect(page.locator(".task pre").first).to_contain_text("LAST")


@SCREENS
async def test_the_cost_page_adds_up_by_agent_model_and_user_beside_the_caps(start, browser, model, width, scheme):
    model.script = lambda request: reply("Yes.", prompt_tokens=1_000, completion_tokens=1)
    agents = [agent(name, model={"profile": size}) for name, size in (("a", "small"), ("b", "small"), ("c", "large"))]
    models = rated(model.url, "small", 0.5, 1_505), rated(model.url, "large", 0.9, 3_505)
    async with start(*agents, *models, policy(limits={"usdPerMonth": 1_000, "tokensPerDay": 100_000})) as hive:
        for name, who in (("a", "ann"), ("b", "ann"), ("c", "bob")):
            await hive.run(name, {"text": "Hi"}, by=CallerInfo(name=who))
        async with console(browser, hive, **screen(width, scheme)) as page:
            await go(page, "Cost")
            await expect(page.get_by_role("heading", name="3,003 tokens, $6.52 in 3 calls")).to_be_visible()
            await expect(page.get_by_role("complementary")).to_contain_text("3,003 of 100,000")
            for by, names in (("agent", "cab"), ("model", ["large", "small"]), ("user", ["bob", "ann"])):
                await expect(page.locator("thead th").first).to_have_text(by.title())
                await expect(page.locator("tbody td:first-child")).to_have_text(list(names))
                *parts, total = (
                    int(each[1:].replace(".", ""))
                    for each in await page.locator("td[data-head=Cost]").all_inner_texts()
                )
                assert sum(parts) == total == 652
                await tab_to(page, page.get_by_label("By", exact=False).first, None if by == "user" else "ArrowDown")
            await tab_to(page, page.locator(".bars > div").last, None)
            await expect(page.locator(".readout")).to_have_text(f"{datetime.now(UTC):%F}: 3,003 tokens, $6.52")
            await look(page, f"spend-{width}-{scheme}")
            await page.reload()
            await expect(page.locator("thead th").first).to_have_text("User")


async def test_runs_and_audit_records_are_searched_and_the_filters_live_in_the_address(start, browser):
    code = """
    @agent.tool()
    def pay(): ...

    @agent.task
    async def main(ctx, text: str):
        return await (ctx.tool(pay) if "pay" in text else ctx.call("back"))
    """
    async with start(
        agent("front", code, agents=["back"]), agent("back", ECHO), policy(rule("asks", "tool", "ask"))
    ) as hive:
        api = Api(hive)
        found = await Api(hive, "ann", "call").run("front", "Find the quokka")
        denied, canceled = await api.run("front", "pay one"), await api.run("front", "pay two")
        await hive.answer(await hive.question(denied["id"]), yes=False)
        await api.post("/cancel", {"runs": [canceled["id"]], "to": None})
        async with console(browser, hive) as page:
            rows, requests = page.locator("tbody tr"), page.locator("td[data-head=Request]")
            for label, typed in (("Search", "QUOKKA"), ("Search", found["id"][:6]), ("Caller", "ann"), ("Agent", "b")):
                await go(page, "Runs")
                await expect(rows).to_have_count(3)
                await tab_to(page, page.get_by_role("search").get_by_label(label), None)
                await page.keyboard.type(typed)
                await expect(requests).to_have_text(["Find the quokka"])
                await page.reload()
                await expect(requests).to_have_text(["Find the quokka"])
            assert page.url.endswith("#/runs?agent=back")
            await page.get_by_label("Until").fill("2020-01-01T00:00")
            await expect(page.get_by_text("No run matches.")).to_be_visible()

            await go(page, "Audit")
            await tab_to(page, page.get_by_label("Outcome"), "d")
            await expect(rows).to_have_text([re.compile("denytool pay.*by boss")])
            await page.goto(f"{hive.started.url}/console/#/audit?outcome=cancel&caller=local")
            await expect(rows).to_have_text([re.compile("cancelrunfrontlocalby local")])


@pytest.mark.processes
async def test_agents_show_their_health_as_it_changes(start, browser, model):
    keyed = profile(model.url, "hosted", model={"apiKeySecret": {"name": "keys", "key": "provider"}})
    others = agent("writer", model={"profile": "hosted"}), keyed, rated(model.url, "small", 0.5)
    async with (
        start(agent("desk", ORDERS, model={"profile": "small"}), *others, dev=True) as hive,
        console(browser, hive) as page,
    ):
        await go(page, "Agents")
        desk, writer = (page.get_by_role("article").filter(has_text=f"Chat with {name}") for name in ("desk", "writer"))
        await expect(desk).to_contain_text(
            re.compile(r"desk live.*small.*Tools in codelook_up.*Version\w+Manifest\w{8}")
        )
        await expect(writer).to_contain_text("writer failingThe model hosted cannot be called.")
        await hive.reload(
            agent("desk", "def broken(:"), *others, native("Secret", "keys", stringData={"provider": "dummy-key"})
        )
        await expect(writer).to_contain_text("writer live")
        await expect(desk).to_contain_text("desk failingIts code does not load.")
        await tab_to(page, desk.locator("summary"))
        await expect(desk.locator("pre")).to_contain_text("SyntaxError")
        await look(page, "agents-failing")
        await tab_to(page, page.get_by_role("link", name="Chat with desk"))
        await expect(page.get_by_text("Its code does not load.")).to_be_visible()
        await hive.reload(agent("desk", ECHO), *others)
        await expect(page.get_by_text("Its code does not load.")).to_have_count(0)
        await go(page, "Models")
        await expect(page.get_by_text("Not measured. The manifest declares them.")).to_be_visible()


async def test_a_button_starts_a_declared_run_whose_later_rounds_show_in_its_graph(start, browser):
    count, check, mend = ({"id": id, "tool": "list_files"} for id in ("count", "check", "mend"))
    rounds = {1: [count, check], 2: [mend]}
    code = f"@agent.task\ndef main(round: int = 1):\n    return {rounds}.get(round, [])"
    team = swarm(tools=["list_files"], planner={"agent": "planner", "rounds": 3}, approval="never")
    async with (
        start(team, agent("planner", code), resource("Run", "nightly", swarm="team", goal="Count.")) as hive,
        console(browser, hive) as page,
    ):
        await go(page, "Runs")
        await tab_to(page, page.get_by_role("button", name="Start nightly"))
        await expect(page.get_by_role("heading", level=1)).to_have_text("Count. completed")
        names = ("planner, completed", "check, completed", "planner, completed, round 2", "mend, completed, round 2")
        lefts = [(await page.get_by_role("option", name=name, exact=True).bounding_box())["x"] for name in names]
        assert lefts == sorted(set(lefts))
        await look(page, "rounds")
