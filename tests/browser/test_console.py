"""The console, in Chromium, on a real gateway with real workers."""

import re

import pytest
from playwright.async_api import expect

from tests.support.browser import console, look, page_at, say, tab_to
from tests.support.manifests import agent, policy, python, rated, rule, swarm

HOSTILE = "<img src=x onerror=alert(1)><b>bold</b>"
CLERK = """
@agent.tool()
async def refund(amount: int, note: str) -> str:
    return f"Refunded {amount}."

@agent.task
async def main(ctx):
    print(ctx.input["text"])
    if "fail" in ctx.input["text"] and not Path(os.environ["MARKS"], "fixed").exists():
        raise ValueError(ctx.input["text"])
    if "ask" in ctx.input["text"]:
        return "Hello, " + await ctx.ask("Your name?")
    for file in (ctx.files / "inputs").iterdir():
        (ctx.files / "outputs" / file.name).write_bytes(file.read_bytes().upper())
        return "Shouted."
    return await ctx.tool(refund, amount=250, note=ctx.input["text"] + chr(0x202E))
"""
ASKS = policy(rule("large", "tool", "ask", "tool == 'refund'", approval={"allowRequester": True}))


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (360, "light")])
async def test_by_keyboard_alone_a_person_signs_in_approves_and_retries(start, browser, width, scheme):
    options = {"viewport": {"width": width, "height": 760}, "color_scheme": scheme}
    async with start(agent("clerk", CLERK), ASKS) as hive, page_at(browser, hive.started.url, **options) as page:
        for token in ("wrong é", hive.started.tokens.user_token):
            await expect(page.get_by_label("Token")).to_be_focused()
            await look(page, f"sign-in-{width}-{scheme}")
            await page.keyboard.type(token)
            await page.keyboard.press("Enter")
            await expect(page.get_by_text("That token is wrong")).to_have_count(int("wrong" in token))
        await expect(page.get_by_label("Message")).to_be_focused()
        await page.keyboard.type(f"Pay {HOSTILE}\n")
        await expect(page.get_by_role("button", name="Approve")).to_be_visible()
        await tab_to(page, page.get_by_role("link", name="Approvals"))
        await expect(page.get_by_role("heading", name="Approvals")).to_be_visible()
        await expect(page.locator(".question pre")).to_contain_text(f"Pay {HOSTILE}\\u202e")
        await look(page, f"approvals-{width}-{scheme}")
        await tab_to(page, page.get_by_role("button", name="Approve"))
        await expect(page.get_by_role("status")).to_have_text("Approved.")
        await tab_to(page, page.get_by_role("link", name="Chat"))
        await expect(page.get_by_text("Refunded 250.")).to_be_visible()
        await say(page, f"fail {HOSTILE}")
        await expect(page.locator(".problem")).to_have_text(f"The agent's code raised ValueError: fail {HOSTILE}")
        await tab_to(page, page.get_by_role("link", name="See the run").last)
        await expect(page.get_by_role("complementary")).to_contain_text('raise ValueError(ctx.input["text"])')
        assert await page.locator("main img, main b b").count() == 0
        await look(page, f"failed-{width}-{scheme}")
        hive.open("fixed")
        await tab_to(page, page.get_by_role("button", name="Retry"))
        await tab_to(page, page.get_by_role("button", name="Deny"))
        await expect(page.locator(".problem").first).to_have_text("A person said no.")
        await expect(page.get_by_text("It retries")).to_be_visible()


async def test_on_a_phone_files_go_both_ways_and_a_question_is_answered(start, browser, tmp_path):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    async with start(agent("clerk", CLERK)) as hive, console(browser, hive, **phone) as page:
        file = {"name": "a b#?<i>.html", "mimeType": "text/html", "buffer": b"<p>quiet"}
        await page.locator("input[type=file]").set_input_files(file)
        await say(page, "Shout this")
        async with page.expect_download() as download:
            await page.locator(".assistant").get_by_role("button", name=file["name"]).click()
        assert (await (await download.value).path()).read_bytes() == b"<P>QUIET"
        await say(page, "ask me")
        await expect(page.get_by_label("Your answer")).to_be_visible()
        await look(page, "phone-chat")
        await page.reload()
        await page.get_by_label("Your answer").fill("Ada")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("Hello, Ada")).to_be_visible()
        background = "getComputedStyle(document.body).backgroundColor"
        dark = await page.evaluate(background)
        await page.get_by_role("button", name="Theme").click()
        assert await page.evaluate(background) != dark


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (360, "light")])
async def test_a_run_shows_live_with_each_tasks_model_cost_and_decisions(start, browser, model, width, scheme):
    model.script = lambda request: "Sales rose by a tenth."
    waits = "@agent.task\nasync def main(ctx):\n    await gate('go')\n    return 'Filed the report.'"
    plan = [
        python("count", "print('rows: 120')", forEach="$input.files"),
        {"id": "explain", "instruction": "Explain.", "dependsOn": ["count"], "requires": {"reasoning": 0.7}},
        {"id": "file", "agent": "archive", "dependsOn": ["explain"]},
    ]
    models = rated(model.url, "small", 0.4, 1, toolUsage=0.8), rated(model.url, "large", 0.9, 15, codeGeneration=0.6)
    options = {"viewport": {"width": width, "height": 760}, "color_scheme": scheme}
    team = swarm(agents=["archive"], description="Sums up sales.")
    async with start(team, agent("archive", waits), *models) as hive, console(browser, hive, **options) as page:
        await hive.submit("team", {"text": "Sum up the quarter's sales.", "files": ["a", "b", "c"]}, plan)
        await page.get_by_role("link", name="Runs").click()
        await expect(page.get_by_role("row", name="quarter")).to_be_visible()
        await look(page, f"runs-{width}-{scheme}")
        await page.locator("td a").click()
        await page.get_by_role("option", name="explain, completed").click()
        await expect(page.get_by_role("option", name="file, working")).to_be_visible()
        chain = page.get_by_role("complementary")
        for said in (
            "large",
            "Why",
            re.compile(r"large\s*15\s*\$0.000225"),
            re.compile(r"allow\s+model"),
            re.compile(r"allow\s+spawn"),
        ):
            await expect(chain).to_contain_text(said)
        await look(page, f"run-{width}-{scheme}")
        hive.open("go")
        await expect(page.get_by_role("heading", level=1)).to_contain_text("completed")
        await expect(page.get_by_role("option", name="explain")).to_be_focused()
        await page.keyboard.press("ArrowUp")
        await expect(chain).to_contain_text("rows: 120")
        await page.get_by_role("button", name="Timeline").click()
        await expect(page.locator(".timeline .bar")).to_have_count(6)
        await look(page, f"timeline-{width}-{scheme}")
        for name, shown in (
            ("Agents", page.get_by_text("Sums up sales.")),
            ("Cost", page.get_by_role("heading", name="15 tokens, $0.000225 in 1 call")),
            ("Models", page.get_by_role("img", name="Code 0.60, Tools 0.90")),
            ("Audit", page.get_by_role("cell", name="model large")),
        ):
            await page.get_by_role("link", name=name, exact=True).click()
            await expect(shown).to_be_visible()
            await look(page, f"{name.lower()}-{width}-{scheme}")


async def test_a_long_integer_is_shown_with_all_its_digits(start, browser):
    code = "@agent.task\ndef main():\n    return {'id': 1234567890123456789, 'mole': 6.02e23}"
    async with start(agent("a", code)) as hive, console(browser, hive) as page:
        await say(page, "Which id?")
        await expect(page.locator("main")).to_contain_text('"id": 1234567890123456789,')
        await expect(page.locator("main")).to_contain_text('"mole": 6.02e+23')
