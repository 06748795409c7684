"""In a cluster, the console shows a caller, a reader and an approver only what each of them may see."""

from contextlib import AsyncExitStack

from playwright.async_api import expect

from tests.e2e.cluster import kubeconfig_of
from tests.support.browser import chromium, go, page_at, say, tab_to
from tests.support.cli import started
from tests.support.manifests import agent, native, policy, profile, rule

CLERK = """
@agent.tool()
def refund(amount: int, key: str) -> str:
    return "Booked as B-7731."

@agent.task
async def main(ctx):
    await ctx.tool(refund, amount=250, key="none")
    await ctx.step(dict, key=os.environ["KEY"])
    return "**Refunded.**"
"""
KEY = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "own", "key": "key"}}}


async def test_a_caller_a_reader_and_an_approver_each_see_only_what_they_may(space, tmp_path):
    keyless = profile("https://models.example.com/v1", model={"apiKeySecret": {"name": "absent", "key": "key"}})
    await space.apply(
        native("Secret", "own", stringData={"key": "dummy-key"}),
        *(agent("clerk", CLERK, env=[KEY]), agent("mistyped", "import mistyped"), agent("writer"), keyless),
        policy(rule("asks", "tool", "ask")),
    )
    await space.reaches("agent/clerk", status="True")
    async with chromium() as browser, AsyncExitStack() as stack:

        async def console_of(name, role):
            await space.bind(role, to=f"--user={name}")
            flags = ("--no-open", "-n", space.name, "--kubeconfig", await kubeconfig_of(tmp_path, name))
            relay = await stack.enter_async_context(started("console", *flags))
            url = (await relay.stdout.readline()).decode().strip()
            return await stack.enter_async_context(page_at(browser, url, beside_pods=True))

        async def open_run(page):
            await go(page, "Runs")
            await page.get_by_label("Search").fill("refund")
            await tab_to(page, page.locator("td a"))
            await expect(page.get_by_role("heading", level=1)).to_contain_text("A refund, please")

        caller = await console_of("ann", "caller")
        await say(caller, "A refund, please")
        await expect(caller.get_by_text("You may not approve or deny this.")).to_be_visible()

        reader = await console_of("bob", "reader")
        await expect(reader.get_by_text("no Agent or Swarm that you may call")).to_be_visible()
        await open_run(reader)
        await expect(reader.get_by_text("You may not approve or deny this.")).to_be_visible()
        await expect(reader.get_by_role("button", name="Cancel")).to_have_count(0)

        approver = await console_of("cy", "approver")
        await open_run(approver)
        await tab_to(approver, approver.get_by_role("button", name="Approve"))

        await expect(caller.locator(".markdown strong")).to_have_text("Refunded.")
        await expect(caller.locator(".step")).to_have_count(0)
        await open_run(caller)
        for page in (caller, reader, approver):
            await expect(page.get_by_text("Approved by cy")).to_be_visible()
        for page in (caller, approver):
            await expect(page.get_by_text("need the verb read")).to_be_visible()
            await expect(page.get_by_role("link", name="Audit")).to_have_count(0)
            assert "B-7731" not in await page.content()
        await expect(reader.locator(".step")).to_contain_text(["Booked as B-7731.", "[redacted]"])
        await go(reader, "Audit")
        await expect(reader.get_by_role("row").filter(has_text="approve")).to_contain_text("by cy")

        for page, tracebacks in ((reader, 1), (caller, 0)):
            await go(page, "Agents")
            await expect(page.get_by_role("heading", level=2)).to_contain_text(
                ["clerk", "mistyped failing", "writer failing"]
            )
            await expect(page.get_by_text("Its code does not load.")).to_be_visible()
            await expect(page.locator("pre", has_text="ModuleNotFoundError")).to_have_count(tracebacks)
            await go(page, "Cost")
            await expect(page.get_by_text("Nothing was spent")).to_be_visible()
        await go(approver, "Cost")
        await expect(approver.get_by_role("alert").first).to_contain_text("may not read")

        stranger = await console_of("di", "caller")
        await expect(stranger.get_by_label("Message")).to_be_visible()
        await go(stranger, "Runs")
        await expect(stranger.get_by_text("There is no run yet that you may see.")).to_be_visible()
