"""A real Chromium, which any error on the page and any request to another host fails."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.async_api import async_playwright, expect

# A first model call imports LiteLLM, which takes long beside the cluster's tests.
_PATIENCE_MS = 100_000
expect.set_options(timeout=_PATIENCE_MS)


@asynccontextmanager
async def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "These tests need `chromium` or `google-chrome` on PATH."
    async with async_playwright() as driver:
        yield await driver.chromium.launch(executable_path=program)


async def _fetch_outside(route):
    await route.fulfill(response=await route.fetch())


@asynccontextmanager
async def page_at(browser, url, *, beside_pods=False, **options):
    """Chromium fails its queued requests when an interface comes or goes. `beside_pods`, Playwright sends them."""
    context, faults = await browser.new_context(**{"viewport": {"width": 1280, "height": 760}, **options}), []
    context.set_default_timeout(_PATIENCE_MS)
    page, home = await context.new_page(), urlsplit(url).netloc
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda request: home in request.url or faults.append(request.url))
    page.on("requestfailed", lambda request: print(request.url, request.failure))
    if beside_pods:
        await context.route("**/*", _fetch_outside)
    await page.goto(url)
    try:
        yield page
    finally:
        await context.unroute_all(behavior="ignoreErrors")
        await context.close()
    assert faults == []


async def look(page, name):
    """Nothing is wider than the window. With SCREENSHOTS set to a folder, a picture goes there."""
    overflows = "[document.body, document.querySelector('main')].some((node) => node.scrollWidth > node.clientWidth)"
    if folder := os.environ.get("SCREENSHOTS"):
        await page.screenshot(path=Path(folder, f"{name}.png"))
    assert not await page.evaluate(overflows), name


def console(browser, hive, token=None, **options):
    return page_at(browser, f"{hive.started.url}/console/#token={token or hive.started.tokens.user_token}", **options)


async def say(page, text):
    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def tab_to(page, target, key="Enter"):
    """Reaches a control with the Tab key alone, and presses `key` there."""
    await expect(target).to_be_visible()
    await expect(target).to_be_enabled()
    for _ in range(100):
        if await target.evaluate("(node) => node === document.activeElement"):
            return await page.keyboard.press(key) if key else None
        await page.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {target}.")


def go(page, name):
    return tab_to(page, page.get_by_role("navigation").get_by_role("link", name=name))
