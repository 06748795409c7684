"""People sign in through a real OpenID Connect provider, behind nginx, and a real API server says what they may do."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.async_api import expect

from hivelet.gateway.auth.oidc import Oidc, OidcSettings
from hivelet.gateway.auth.single_sign_on import SingleSignOn
from hivelet.gateway.auth.store import SignInStore
from tests.support.browser import look
from tests.support.ingress import allow, ingress
from tests.support.manifests import ROOT, agent, policy, rule
from tests.support.servers.api_server import api_server
from tests.support.servers.node import installed_node
from tests.support.servers.programs import free_port, server

PROVIDER = ROOT / ".venv/identity-provider"
PAYS = """
@agent.tool()
async def refund(amount: int) -> str:
    return f"Refunded {amount}."

@agent.task
async def main(ctx):
    return await ctx.tool(refund, amount=250)
"""
ASKS = policy(rule("large", "tool", "ask", approval={"groups": ["oidc:finance"]}))


@pytest.fixture(scope="module")
async def api(tmp_path_factory):
    async with api_server(tmp_path_factory.mktemp("api")) as found:
        await allow(found, "Group", "oidc:finance", "approve", "read")
        await allow(found, "User", "oidc:ann", "call")
        yield found


@pytest.fixture
def company(start, api, browser, tmp_path):
    @asynccontextmanager
    async def running(secret="dummy-secret", code_seconds=60):
        node, port = await installed_node(Path(__file__).with_name("provider"), PROVIDER), free_port()
        (file := tmp_path / "secret").write_text(f"{secret}\n")
        settings = {"issuer": f"http://127.0.0.1:{port}", "clientId": "console", "scopes": ["openid", "groups"]}
        oidc = Oidc(OidcSettings(**settings, clientSecretFile=str(file) if secret else None))
        async with start(agent("clerk", PAYS), ASKS) as hive, ingress(tmp_path) as front:
            gateway = hive.started.gateway
            sso = SingleSignOn(oidc, gateway.keyring, SignInStore(gateway.engine.database, gateway.keyring))
            provider = [node, PROVIDER / "provider.mjs", port, f"{front.url}/auth/callback", secret, code_seconds]
            async with (
                server(tmp_path / "provider", port, *provider),
                front.serving(hive, api, sso),
                await browser.new_context(ignore_https_errors=True) as context,
                httpx.AsyncClient(base_url=front.url, verify=False) as http,
            ):
                context.set_default_timeout(60_000)
                (page := await context.new_page()).on("pageerror", lambda error: faults.append(error))
                faults = []
                yield SimpleNamespace(hive=hive, url=front.url, page=page, http=http)
                assert faults == []

    return running


async def sign_in(page, url, name):
    await page.goto(url)
    await page.get_by_role("button", name="Continue with single sign-on").click()
    await page.get_by_label("Name", exact=True).fill(name)
    await page.get_by_role("button", name="Continue", exact=True).click()


async def callback_for(page, url, name):
    """Signs in at the provider with the browser's cookies, and returns the URL that the browser would go back to."""

    async def next_url(url):
        reply = await page.request.get(url, max_redirects=0)
        return str(httpx.URL(url).join(reply.headers["location"]))

    authorization = await next_url(f"{url}/auth/login")
    assert httpx.URL(authorization).params["code_challenge_method"] == "S256"
    return await next_url(await next_url(f"{await next_url(authorization)}?name={name}"))


async def refused(found, url, why):
    await found.page.goto(url)
    await expect(found.page.get_by_role("alert")).to_contain_text(why)
    assert not (await (await found.page.request.get(f"{found.url}/auth/status")).json())["signedIn"]


async def test_a_person_signs_in_approves_a_run_and_signs_out(company):
    async with company() as found:
        hive, page = found.hive, found.page
        await hive.question(id := await hive.submit("clerk"))
        await page.goto(found.url)
        await expect(page.get_by_label("Namespace").first).to_be_focused()
        await look(page, "single-sign-on")
        await sign_in(page, f"{found.url}/console/#/approvals", "fay")
        await page.get_by_role("button", name="Approve").click()
        await expect(page.get_by_role("status")).to_have_text("Approved.")
        assert (await hive.result(id)).result == "Refunded 250."
        assert [each["by"] for each in await hive.audit(action="tool", outcome="allow")] == [["oidc:fay"]]

        (cookie,) = await page.context.cookies(found.url)
        assert (cookie["httpOnly"], cookie["secure"]) == (True, True)
        assert cookie["value"] not in await page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        await (tab := await page.context.new_page()).goto(f"{found.url}/console/#/runs")
        await expect(tab.get_by_role("heading", name="Runs")).to_be_visible()

        async def status(**headers):
            headers["Cookie"] = f"{cookie['name']}={cookie['value']}"
            return (await found.http.get("/api/default/questions", headers=headers)).status_code

        # Another site can make the browser send the cookie, but not the header.
        assert (await status(), await status(**{"Hivelet-Token": "cookie"})) == (401, 200)
        await page.bring_to_front()
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert await status(**{"Hivelet-Token": "cookie"}) == 401
        await tab.bring_to_front()
        await expect(tab.get_by_text("Your sign-in has ended.")).to_be_visible()


async def test_a_public_client_works_and_a_person_gets_only_their_own_rights(company):
    async with company(secret="") as found:
        await sign_in(page := found.page, f"{found.url}/console/#namespace=default", "ann")
        await page.get_by_label("Message").fill("Pay")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("You may not approve or deny this.")).to_be_visible()
        await expect(page.get_by_role("button", name="Approve")).to_have_count(0)


async def test_a_wrong_state_another_browser_and_a_used_code_are_refused(company):
    async with company() as found:
        back = httpx.URL(await callback_for(found.page, found.url, "fay"))
        await refused(found, str(back.copy_set_param("state", "other")), "did not begin in this browser")
        await refused(found, str(back.copy_set_param("error", "<b>Call us</b>")), "(unknown_error)")
        assert (await found.http.get(back)).status_code == 400
        attempt = await found.page.context.cookies(found.url)
        await found.page.goto(str(back))
        await found.page.get_by_role("button", name="Sign out").click()
        await expect(found.page.get_by_role("heading", name="Sign in")).to_be_visible()
        await found.page.context.add_cookies(attempt)
        await refused(found, str(back), "expired or was used already")


async def test_an_expired_code_is_refused(company):
    async with company(code_seconds=1) as found:
        back = await callback_for(found.page, found.url, "fay")
        await asyncio.sleep(2)
        await refused(found, back, "expired or was used already")
