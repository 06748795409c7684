"""A second click or a second try in the console repeats no effect."""

import pytest
from playwright.async_api import expect

from tests.browser.test_console import ASKS
from tests.support.browser import console, say
from tests.support.manifests import agent

CLERK = """
@agent.tool()
async def refund(amount: int) -> None:
    note("refund")

@agent.tool()
async def pay() -> None:
    note("paid")
    await gate("go")

@agent.task
async def main(ctx, text: str):
    if text == "refunds":
        await asyncio.gather(*(ctx.tool(refund, amount=amount) for amount in (1, 2, 3)))
    else:
        await ctx.tool(pay)
    return "Done."
"""


async def test_a_message_whose_reply_was_lost_and_that_is_sent_again_is_one_run(start, browser):
    async def lose(route):
        await route.fetch()
        await route.abort()

    async with start(agent("clerk", CLERK)) as hive, console(browser, hive) as page:
        hive.open("go")
        await page.route("**/api/default/runs", lose, times=2)
        for _ in range(2):
            await say(page, "Pay Bob")
            await expect(page.get_by_text("may not have arrived. Send it again")).to_be_visible()
            await page.reload()
            await expect(page.get_by_label("Message")).to_have_value("Pay Bob")
        await say(page, "Pay Bob")
        await expect(page.get_by_role("link", name="See the run")).to_be_visible()
        await hive.noted("paid")
        await expect(page.get_by_text("Done.")).to_have_count(1)
        assert hive.notes() == ["paid"]
        await say(page, "Pay Bob")
        await hive.noted("paid", 2)


@pytest.mark.parametrize("place", ["chat", "run"])
async def test_a_double_click_approves_one_request(start, browser, place):
    async with start(agent("clerk", CLERK), ASKS) as hive, console(browser, hive) as page:
        await say(page, "refunds")
        if place == "run":
            await page.get_by_role("link", name="See the run").click()
            await expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        approve, answers = page.get_by_role("button", name="Approve"), []
        page.on("request", lambda request: "/questions/" in request.url and answers.append(request.url))
        await expect(approve).to_have_count(3)
        await approve.first.hover()
        for clicks in (1, 2):
            await page.mouse.down(click_count=clicks)
            await page.mouse.up(click_count=clicks)
            # The second click comes once the page has changed, and lands on the next request's button.
            await hive.noted("refund")
            await expect(approve).to_have_count(2)
            await expect(approve.first).to_be_enabled()
            await approve.first.hover()
        await page.get_by_role("button", name="Deny").first.click()
        await expect(page.locator(".problem").first).to_contain_text("A person said no.")
        assert (hive.notes(), len(answers)) == (["refund"], 2)


async def test_a_retry_asks_about_a_cut_call_and_is_linked_from_its_original(start, browser):
    async with start(agent("clerk", CLERK)) as hive, console(browser, hive) as page:
        id = await hive.submit("clerk", {"text": "Pay Bob"})
        await hive.noted("paid")
        await hive.runs.cancel(id, "tester")
        await hive.settled(id)
        hive.open("go")
        await page.goto(f"{hive.started.url}/console/#/runs/{id}")
        await page.get_by_role("button", name="Retry").dblclick()
        await expect(page.get_by_role("dialog")).to_contain_text("The call of pay")
        await page.get_by_role("button", name="Retry anyway").click()
        await expect(page.get_by_role("heading", level=1)).to_contain_text("completed")
        await page.get_by_role("link", name=id[:12]).click()
        await expect(page.get_by_text("It was retried as")).to_be_visible()
        await expect(page.get_by_role("button", name="Retry")).to_have_count(0)
        assert hive.notes() == ["paid", "paid"]
