"""The console's chat, in Chromium."""

import asyncio
import base64
import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from hivelet.testing.model import chunk, tool_call
from tests.browser.test_console import ASKS, HOSTILE
from tests.support.browser import console, go, look, page_at, say, tab_to
from tests.support.cli import hivelet
from tests.support.console_api import Api
from tests.support.documents import png
from tests.support.manifests import agent, rated, write
from tests.support.servers.programs import free_port

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
REPLY = f"""## Honey by hive

| Hive | Kilos |
|---|--:|
| **North** | 12 |

```python
print("<honey>")
```

1. See https://example.com/bees.
2. {HOSTILE}

![leak](https://example.com/x.png?secret=1) ![Chart](sandbox:/outputs/chart.png) [bad](javascript:alert(1))
"""
DRAWS = f"""
import base64

@agent.tool()
async def weigh(ctx, hive: str) -> str:
    await gate("weighed")
    (ctx.files / "outputs" / "chart.png").write_bytes(base64.b64decode({base64.b64encode(png("12 kg"))!r}))
    return "12 kg"
"""
CLERK = """
@agent.tool()
async def refund(amount: int) -> str:
    return "Refunded."

@agent.task
async def main(ctx, text: str = ""):
    if text == "fail" and not Path(os.environ["MARKS"], "fixed").exists():
        raise ValueError("The ledger is locked.\\nA library's long story.")
    if text == "ask":
        return "Hello, " + await ctx.ask("Your name?")
    if text == "refund":
        return await ctx.tool(refund, amount=5)
    names = sorted(each.name for each in (ctx.files / "inputs").iterdir())
    (ctx.files / "outputs" / "names.txt").write_text(" ".join(names))
    return f"Got {text} {names}"
"""
PASTE = """(node, bytes) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png", { type: "image/png" }));
  node.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""


def streaming(model, start, more, rest):
    async def reply():
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(model.request)
        await response.write(chunk({"content": start}))
        await more.wait()
        await response.write(chunk({"content": rest}, "stop", usage=USAGE) + b"data: [DONE]\n\n")
        return response

    return reply()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (360, "light")])
async def test_a_reply_streams_as_markdown_with_its_tool_calls_and_pictures(start, browser, model, width, scheme):
    more, cut = asyncio.Event(), REPLY.index("1. See")
    model.script = [tool_call("weigh", hive="North"), streaming(model, REPLY[:cut], more, REPLY[cut:])]
    skills = [{"id": "bees", "description": "Bees.", "examples": ["How much honey?"]}]
    keeper = agent("keeper", DRAWS, description="Knows bees.", skills=skills)
    options = {
        "viewport": {"width": width, "height": 860},
        "color_scheme": scheme,
        "permissions": ["clipboard-read", "clipboard-write"],
    }
    async with start(keeper, rated(model.url, "small", 0.9, 2)) as hive, console(browser, hive, **options) as page:
        await expect(page.get_by_text("Knows bees.")).to_be_visible()
        assert "token" not in page.url
        await tab_to(page, page.get_by_role("button", name="How much honey?"))
        await expect(page.locator(".step")).to_contain_text('tool, workingweigh{"hive":"North"}')
        hive.open("weighed")
        await expect(page.get_by_role("cell", name="North")).to_be_visible()
        await expect(page.get_by_role("button", name="Stop")).to_be_visible()
        more.set()
        for _ in range(2):
            await expect(page.get_by_text("30 tokens, $0.000060")).to_be_visible()
            await expect(page.get_by_role("listitem").filter(has_text=HOSTILE)).to_be_visible()
            await expect(page.get_by_role("link", name="https://example.com/bees", exact=True)).to_be_visible()
            await expect(page.get_by_text("Image not loaded: leak")).to_be_visible()
            await expect(page.locator("main img")).to_have_count(1)
            await page.get_by_role("img", name="Chart").scroll_into_view_if_needed()
            await expect(page.get_by_role("img", name="Chart")).to_have_attribute("src", re.compile("^data:image/png"))
            assert await page.locator("main b b, [href^=javascript], .markdown b").count() == 0
            await tab_to(page, page.get_by_role("button", name="Copy the code"))
            assert await page.evaluate("navigator.clipboard.readText()") == 'print("<honey>")\n'
            await tab_to(page, page.locator(".step summary"))
            await expect(page.locator(".step pre").last).to_have_text("12 kg")
            await look(page, f"chat-{width}-{scheme}")
            await page.reload()


async def test_stop_ends_a_reply_and_retry_asks_again(start, browser, model):
    model.script = [streaming(model, "Bees *make*", asyncio.Event(), ""), "Honey."]
    async with start(agent("keeper"), rated(model.url, "small", 0.9, 2)) as hive, console(browser, hive) as page:
        await say(page, "What do bees make?")
        await expect(page.locator(".markdown em")).to_have_text("make")
        await tab_to(page, page.get_by_role("button", name="Stop"))
        for _ in range(2):
            await expect(page.get_by_text("Stopped.")).to_be_visible()
            await expect(page.get_by_text("unconfirmed")).to_be_visible()
            await expect(page.locator(".markdown em")).to_have_text("make")
            await page.reload()
        await tab_to(page, page.get_by_role("link", name="See the run"))
        await expect(page.get_by_role("columnheader", name="Unconfirmed, at most")).to_be_visible()
        await tab_to(page, page.locator(".step summary"))
        await expect(page.locator(".step")).to_contain_text("Reply so farBees *make*")
        await look(page, "canceled")
        await page.go_back()
        await tab_to(page, page.get_by_role("button", name="Retry"))
        await expect(page.get_by_text("Honey.")).to_be_visible()
        await expect(page.get_by_role("button", name="Retry")).to_have_count(0)
        await expect(page.get_by_role("button", name="Stop")).to_be_hidden()


async def test_a_chat_is_whole_in_another_browser_and_is_deleted_only_after_asking(start, browser):
    async with start(agent("clerk", CLERK), ASKS) as hive:
        async with console(browser, hive) as page:
            await expect(page.get_by_label("Message")).to_be_focused()
            for name in ("a.txt", "wrong.txt"):
                async with page.expect_file_chooser() as chooser:
                    await tab_to(page, page.get_by_role("button", name="Attach files"))
                await (await chooser.value).set_files({"name": name, "mimeType": "text/plain", "buffer": b"Hi"})
            for _ in range(2):
                await page.get_by_label("Message").evaluate(PASTE, list(png("7")))
            await tab_to(page, page.get_by_role("button", name="Remove wrong.txt"))
            await page.keyboard.type("files")
            await go(page, "Runs")
            await expect(page.get_by_role("heading", name="Runs")).to_be_visible()
            await go(page, "Chat")
            await expect(page.get_by_label("Message")).to_have_value("files")
            await expect(page.locator(".chips li")).to_have_count(3)
            await look(page, "chat-draft")
            await page.keyboard.press("Enter")
            await expect(page.get_by_text("Got files ['a.txt', 'image-2.png', 'image.png']")).to_be_visible()
            await say(page, "fail")
            await expect(page.locator(".problem > p")).to_have_text(
                "The agent's code raised ValueError: The ledger is locked."
            )
            await expect(page.get_by_text("long story")).to_be_hidden()
            await say(page, "ask")
            await tab_to(page, page.get_by_label("Your answer"), None)
            await expect(page.get_by_role("button", name="Answer")).to_be_enabled()
            await page.keyboard.type("Ada\n")
            await expect(page.get_by_text("Hello, Ada")).to_be_visible()
            await say(page, "refund")
            await tab_to(page, page.get_by_label("Reason, if you deny it"), None)
            await expect(page.get_by_role("button", name="Deny")).to_be_enabled()
            await page.keyboard.type("Not today. Ask tomorrow.\n")
            await expect(page.locator(".problem").last).to_have_text("A person said no: Not today. Ask tomorrow.")

        async with console(browser, hive, hive.started.tokens.owner_token) as page:
            await tab_to(page, page.locator(".sessions a"))
            for said in ("Got files", "The ledger is locked.", "You answered: Ada", "Hello, Ada", "Denied by local"):
                await expect(page.get_by_role("log")).to_contain_text(said)
            await expect(page.get_by_role("link", name="See the run")).to_have_count(4)
            await look(page, "chat-reloaded")
            for name, content in (("a.txt", b"Hi"), ("names.txt", b"a.txt image-2.png image.png")):
                async with page.expect_download() as download:
                    await tab_to(page, page.get_by_role("button", name=f"↓ {name}").first)
                assert (await (await download.value).path()).read_bytes() == content
            await expect(page.get_by_role("img", name="image-2.png")).to_have_attribute("src", re.compile("^data:"))
            for answer, left in (("Go back", 1), ("Delete", 0)):
                await tab_to(page, page.get_by_role("button", name="Delete the chat files"))
                await tab_to(page, page.get_by_role("dialog").get_by_role("button", name=answer))
                await expect(page.get_by_role("dialog")).to_have_count(0)
                await expect(page.locator(".sessions li")).to_have_count(left)
                assert len((await Api(hive).get("/chats"))["chats"]) == left


async def test_a_message_answers_the_agents_open_question_and_the_arrow_keys_pick_an_agent(start, browser):
    async with start(*(agent(name, CLERK) for name in "abc")) as hive, console(browser, hive) as page:
        await tab_to(page, page.get_by_label("Talk to"), None)
        for name in "bc":
            await page.keyboard.press("ArrowDown")
            await expect(page.get_by_placeholder(f"Message {name}")).to_be_visible()
        await say(page, "ask")
        await expect(page.get_by_placeholder("Answer the question")).to_be_visible()
        await say(page, "Ada")
        await expect(page.get_by_text("Hello, Ada")).to_be_visible()
        await expect(page.get_by_placeholder("Message c")).to_be_focused()
        assert await Api(hive).found() == ["ask"]


async def test_a_restart_signs_nobody_out_and_another_project_on_the_port_deletes_no_chat(browser, tmp_path):
    port, folders = str(free_port()), [tmp_path / "one", tmp_path / "two"]
    for folder in folders:
        folder.mkdir()
        write(folder, agent("clerk", CLERK))

    async def dev(folder, *flags):
        assert (await hivelet("dev", *(flags or ("--detach", "--port", port)), cwd=folder)).status == 0
        return None if flags else (await hivelet("console", "--no-open", cwd=folder)).out.strip()

    try:
        async with page_at(browser, await dev(folders[0])) as page:
            await say(page, "first")
            await expect(page.get_by_text("Got first")).to_be_visible()
            await page.get_by_label("Message").fill("A draft")
            await dev(folders[0], "--stop")
            await expect(page.locator("#alert")).to_contain_text("The gateway does not answer.")
            await dev(folders[0])
            await expect(page.locator("#alert")).to_be_empty()
            await page.reload()
            await expect(page.get_by_label("Message")).to_have_value("A draft")
            tab = await page.context.new_page()
            await tab.goto(page.url)
            await expect(tab.get_by_text("Got first")).to_be_visible()
            await tab.close()

            await go(page, "Agents")
            (folders[0] / "more.yaml").write_text("kind: [")
            await expect(page.get_by_text("so the earlier ones still apply")).to_be_visible()
            (folders[0] / "more.yaml").unlink()
            await expect(page.get_by_text("so the earlier ones still apply")).to_have_count(0)

            for old, new, chats in ((*folders, 0), (*folders[::-1], 1)):
                await dev(old, "--stop")
                await page.goto(await dev(new))
                await page.reload()
                await expect(page.get_by_label("Message")).to_have_value("A draft" * chats)
                await expect(page.locator(".sessions li")).to_have_count(chats)
    finally:
        for folder in folders:
            await dev(folder, "--stop")
