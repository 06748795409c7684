"""Remote tools, on a real MCP server."""

import asyncio
import hashlib
import socket
from typing import Annotated
from urllib.parse import urlsplit

import jwt
import pytest
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import Field
from starlette.responses import Response

from hivelet.base import web
from hivelet.gateway.core import timers
from hivelet.gateway.features.tools.store import ToolStore
from hivelet.protocol.credentials.signing import KeyPurpose, verified
from hivelet.protocol.files import File
from hivelet.protocol.worker.effects import ListTools
from tests.support.engine import HEADER, call, use
from tests.support.manifests import agent, native, profile
from tests.support.servers.crm import serving_crm
from tests.support.servers.model import calls
from tests.support.waiting import until


async def test_a_model_is_offered_the_granted_tools_and_never_sees_the_header(start, crm, model):
    header = {"name": "Authorization", "prefix": "Bearer ", "secret": {"name": "keys", "key": "crm"}}
    support = agent("a", tools=["crm/find_*", "crm/whoami", "crm/broken"], mcpServers=[crm.spec(headers=[header])])
    model.script = [calls("crm__find_invoice", id="7"), calls("crm__whoami"), calls("crm__broken"), "Done."]
    async with start(support, profile(model.url), native("Secret", "keys", stringData={"crm": "dummy-123\n"})) as hive:
        assert (await hive.run("a", {"text": "Go."})).result == "Done."
    offered = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert offered == ["crm__find_invoice", "crm__whoami", "crm__broken"]
    assert [model.heard(1), model.heard(2)] == ['{"id": "7", "amount": 40}', "Bearer [redacted]"]
    assert model.heard(3).startswith("Error: ToolError: `crm/broken` failed")
    assert crm.requests[-1][0]["authorization"] == "Bearer dummy-123"


async def test_each_request_is_signed_with_its_caller_chain_and_digest(bench, crm, keys):
    await bench.publish(agent("a", agents=["b"]), agent("b", tools=["crm/*"], mcpServers=[crm.spec()]))
    id = await bench.submit()
    await bench.perform(call(await bench.take()))
    await bench.perform(use(await bench.take("b"), "crm/fetch"), "b")
    headers, body = next(request for request in crm.requests if b"tools/call" in request[1])
    token = headers["hivelet-signature"]
    claims = verified(token, KeyPurpose.REQUEST, keys.live_public_keys(), audience=crm.url)
    assert (claims["sub"], claims["chain"], claims["run"]) == ("tester", ["a", "b"], id)
    assert (claims["sha256"], claims["exp"] - claims["iat"]) == (hashlib.sha256(body).hexdigest(), 60)
    assert jwt.get_unverified_header(token)["alg"] == "RS256"
    assert keys.verify_person_token(token) is None


async def test_a_call_is_made_once_though_its_worker_dies(bench, crm):
    await bench.publish(agent("a", tools=["crm/slow"], mcpServers=[crm.spec()]))
    await bench.submit()
    lease = await bench.take()
    first = asyncio.create_task(bench.perform(use(lease, "crm/slow")))
    await until(lambda: crm.calls)
    await bench.expire(lease)
    again = use(await bench.take(), "crm/slow")
    assert await bench.perform(again) is None
    crm.gate.set()
    await first
    assert ((await bench.perform(again)).value, crm.names()) == ("At last.", ["slow"])


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_dead_gateways_call_is_made_again_only_if_idempotent(bench, crm, idempotent):
    await bench.publish(agent("a", tools=["crm/fetch"], mcpServers=[crm.spec()]))
    await bench.submit()
    effect = use(await bench.take(), "crm/fetch")
    await ToolStore(bench.engine.database).begin_call(bench.worker(), effect, None, 0, idempotent)
    await timers.tick(bench.engine, bench.catalog.tenant)
    outcome = await bench.perform(effect)
    wanted = (None, ["fetch"]) if idempotent else ("OutcomeUnknown", [])
    assert (outcome.error and outcome.error.reason, crm.names()) == wanted


async def test_a_wrong_name_and_a_server_that_is_none_are_named(bench, crm, listener):
    servers = [crm.spec(), {"name": "web", "url": f"{listener.url}/hidden-path"}]
    await bench.publish(agent("a", tools=["crm/*", "web/*"], mcpServers=servers))
    await bench.submit()
    lease = await bench.take()
    assert "Did you mean `refund`?" in (await bench.perform(use(lease, "crm/refnd"))).error.message
    message = (await bench.perform(use(lease, "web/any", key="1"))).error.message
    assert ("The MCP server `web` failed" in message, "hidden-path" in message) == (True, False)


async def test_a_call_works_after_its_server_restarts_and_while_it_does(bench):
    async with serving_crm(stateless=False) as crm:
        await bench.publish(agent("a", tools=["crm/*"], mcpServers=[crm.spec()]))
        await bench.submit()
        lease = await bench.take()
        assert (await bench.perform(use(lease, "crm/refund", amount=1))).value == "Refunded 1.0."
    second = asyncio.create_task(bench.perform(use(lease, "crm/refund", key="1", amount=2)))
    await until(
        lambda: bench.engine.database.redis.hexists(bench.engine.database.key("uid-1", f"calls:{lease.task}"), "1")
    )
    async with serving_crm(urlsplit(crm.url).port, stateless=False) as crm:
        assert ((await second).value, crm.calls) == ("Refunded 2.0.", [("refund", 2)])


@pytest.mark.parametrize(("fields", "reason"), [({}, "OutcomeUnknown"), ({"readOnly": ["slow"]}, "Timeout")])
async def test_a_call_has_a_timeout(bench, crm, fields, reason):
    await bench.publish(agent("a", tools=["crm/*"], mcpServers=[crm.spec(timeoutSeconds=1, **fields)]))
    await bench.submit()
    error = (await bench.perform(use(await bench.take(), "crm/slow"))).error
    assert (error.reason, "no reply in 1 s" in error.message, crm.names()) == (reason, True, ["slow"])


async def test_every_page_of_a_tool_list_is_read(bench):
    async def pages(context, params):
        page = int((params and params.cursor) or 0)
        tool = types.Tool(name=f"tool{page}", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor=str(page + 1) if page < 2 else None)

    sessions = StreamableHTTPSessionManager(Server("paged", on_list_tools=pages), stateless=True)

    async def application(scope, receive, send):
        await sessions.handle_request(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = {"name": "paged", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/"}
        await bench.publish(agent("a", tools=["paged/*"], mcpServers=[server]))
        await bench.submit()
        async with sessions.run(), web.serving(application, listener, 0, None):
            found = await bench.perform(
                ListTools(lease=await bench.take(), key="0", header=HEADER, patterns=["paged/*"])
            )
    assert [tool["name"] for tool in found.value] == ["paged/tool0", "paged/tool1", "paged/tool2"]


async def test_mcp_tool_is_a_typed_function_and_an_offer_to_the_model(start, crm, model):
    code = """
    class Invoice(BaseModel):
        id: str
        amount: int

    @agent.mcp_tool("crm/find_invoice")
    async def find(id: str = "7") -> Invoice:
        "Our own words."

    @agent.task
    async def main(ctx):
        return [(await find()).amount, await ctx.invoke("Go.")]
    """
    model.script = ["Done."]
    async with start(agent("a", code, tools=["crm/*"], mcpServers=[crm.spec()]), profile(model.url)) as hive:
        assert (await hive.run("a")).result == [40, "Done."]
    offered = [(each["function"]["name"], each["function"]["description"]) for each in model.requests[0]["tools"]]
    assert offered == [("crm__find_invoice", "Our own words.")]


async def test_resources_large_results_and_javascripts_patterns(bench, crm):
    @crm.server.tool(structured_output=False)
    def read(size: int, name: Annotated[str, Field(json_schema_extra={"pattern": r"^\p{L}+$"})]):
        inside = types.TextResourceContents(uri=f"file:///{name}", text="x" * size)
        return [types.EmbeddedResource(resource=inside), types.ResourceLink(name="more", uri="file:///more")]

    await bench.publish(agent("a", tools=["crm/*"], mcpServers=[crm.spec()]))
    await bench.submit()
    effect = use(await bench.take(), "crm/read", size=2_000_000, name="notes")
    outcome = await bench.perform(effect)
    assert list(outcome.files.values()) == [File.of(b"x" * 2_000_000 + b"\n[file:///more]")]
    assert outcome.value == "x" * 500 + "..."


@pytest.mark.parametrize(("status", "reason"), [(403, "ToolError"), (500, "OutcomeUnknown")])
async def test_only_a_call_that_was_turned_away_is_known_to_have_had_no_effect(bench, crm, status, reason):
    async def proxy(scope, receive, send):
        unread = [message := await receive()]

        async def again():
            return unread.pop() if unread else await receive()

        await (Response(status_code=status) if b"tools/call" in message["body"] else crm)(scope, again, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = crm.spec(url=f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        await bench.publish(agent("a", tools=["crm/*"], mcpServers=[server]))
        await bench.submit()
        async with web.serving(proxy, listener, 0, None):
            error = (await bench.perform(use(await bench.take(), "crm/refund", amount=1))).error
    assert (error.reason, f"status {status}" in error.message) == (reason, True)
