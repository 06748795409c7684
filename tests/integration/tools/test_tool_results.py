"""A tool's result arrives whole, in one MCP session for each task and server."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from aiohttp import web as aiohttp
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response

from hivelet.base import web
from tests.support.engine import use
from tests.support.manifests import agent, policy, profile, rule, swarm
from tests.support.servers.model import calls
from tests.support.waiting import until


def text(*texts):
    return [types.TextContent(type="text", text=each) for each in texts]


class Browser:
    """A server whose state is in its sessions, as those on the protocol's versions before 2026 have it."""

    def __init__(self):
        self.pages, self.ended, self.ids = {}, [], []
        self.results = {}
        self.manager = StreamableHTTPSessionManager(
            Server("browser", on_list_tools=self._list, on_call_tool=self._call)
        )

    async def _list(self, context, params):
        tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in ("open", "read", *self.results)]
        return types.ListToolsResult(tools=tools)

    async def _call(self, context, params):
        session = context.request.headers["mcp-session-id"]
        self.ids.append(context.request_id)
        if params.name in self.results:
            return self.results[params.name]
        if params.name == "open":
            self.pages[session] = params.arguments["url"]
        return types.CallToolResult(content=text(self.pages.get(session, "No page is open.")))

    async def __call__(self, scope, receive, send):
        headers = dict(scope["headers"])
        if headers.get(b"mcp-protocol-version", b"").startswith(b"2026"):
            return await Response(status_code=400)(scope, receive, send)
        if scope["method"] == "DELETE":
            self.ended.append(headers[b"mcp-session-id"].decode())
        return await self.manager.handle_request(scope, receive, send)


@asynccontextmanager
async def serving_browser(port=0):
    browser, ready, stop = Browser(), asyncio.Event(), asyncio.Event()

    async def serve():
        with socket.create_server(("127.0.0.1", port)) as listener:
            browser.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            async with browser.manager.run(), web.serving(browser, listener, 0, None):
                ready.set()
                await stop.wait()

    serving = asyncio.create_task(serve())
    await ready.wait()
    try:
        yield browser
    finally:
        stop.set()
        await serving


def surfer(browser):
    return agent("a", tools=["web/*"], mcpServers=[{"name": "web", "url": browser.url}])


async def test_a_task_has_one_session_on_any_gateway_and_it_ends_with_the_task(bench):
    async with serving_browser() as browser:
        await bench.publish(surfer(browser))
        one, other = [await bench.submit() and await bench.take() for _ in range(2)]
        await bench.perform(use(one, "web/open", url="one.html"))
        assert (await bench.perform(use(other, "web/read"))).value == "No page is open."
        reads = await asyncio.gather(*(bench.perform(use(one, "web/read", key=str(key))) for key in (1, 2, 3)))
        assert [each.value for each in reads] == ["one.html"] * 3

        await bench.gateway.close()
        bench.gateway = bench.new_gateway()
        assert (await bench.perform(use(one, "web/read", key="4"))).value == "one.html"
        assert (len(set(browser.ids)), browser.pages.keys() & set(browser.ended)) == (6, set())
        await bench.finish(one)
        await until(lambda: browser.pages.keys() <= set(browser.ended))


async def test_a_task_is_told_when_its_session_is_lost_and_then_gets_a_new_one(bench):
    async with serving_browser() as browser:
        await bench.publish(surfer(browser))
        await bench.submit()
        await bench.perform(use(lease := await bench.take(), "web/open", url="one.html"))
    async with serving_browser(urlsplit(browser.url).port) as browser:
        error = (await bench.perform(use(lease, "web/read", key="1"))).error
        assert (error.reason, "has lost this task's session" in error.message, browser.ids) == ("ToolError", True, [])
        await bench.perform(use(lease, "web/open", key="2", url="two.html"))
        assert (await bench.perform(use(lease, "web/read", key="3"))).value == "two.html"


async def test_a_model_gets_text_and_structured_content_and_neither_twice(start, model):
    deep = json.loads('{"a": ' * 40 + "1" + "}" * 40)
    cases = {
        "both": (text("Refunds take 14 days"), {"id": 7}, 'Refunds take 14 days\n{"id": 7}'),
        "repeated": (text('{\n "id": 7\n}'), {"id": 7}, '{"id": 7}'),
        "listed": (text("a", "b"), {"result": ["a", "b"]}, '["a", "b"]'),
        "bare": ([], {"id": 1234567890123456789}, '{"id": 1234567890123456789}'),
        "deep": ([], deep, json.dumps(deep)),
    }
    model.script = [*(calls(f"web__{name}") for name in cases), "Done."]
    async with serving_browser() as browser:
        for name, (content, structured, _) in cases.items():
            browser.results[name] = types.CallToolResult(content=content, structured_content=structured)
        async with start(surfer(browser), profile(model.url)) as hive:
            assert (await hive.run("a", {"text": "Go."})).result == "Done."
    assert [model.heard(index + 1) for index in range(len(cases))] == [heard for *_, heard in cases.values()]


@pytest.fixture
def servers(crm, listener):
    listener.reply = lambda request: aiohttp.Response(status=503)
    return [crm.spec(), {"name": "wiki", "url": listener.url}]


async def test_a_server_that_is_down_costs_only_its_own_tools_and_the_model_and_the_record_say_so(
    start, model, servers
):
    model.script = ["Hello."]
    async with start(agent("a", tools=["crm/refund", "wiki/*"], mcpServers=servers), profile(model.url)) as hive:
        run = await hive.run("a", {"text": "Say hello"})
    (request,), (note,) = model.requests, run.tasks[0].notes
    assert (run.result, [tool["function"]["name"] for tool in request["tools"]]) == ("Hello.", ["crm__refund"])
    assert "`wiki` are not available" in request["messages"][0]["content"]
    assert ("without the tools of `wiki`" in note, "503" in note) == (True, True)


@pytest.mark.parametrize("rules", [[], [rule("no-drops", "plan", when='"wiki/drop" in plan.tools')]])
async def test_a_plan_goes_on_without_a_server_unless_a_rule_must_know_its_tools(start, model, servers, rules):
    model.script = ["Hello."]
    team = swarm(tools=["wiki/*"], zombies={"mcpServers": servers}, approval="never")
    async with start(team, policy(*rules), profile(model.url)) as hive:
        run = await hive.run("team", plan=[{"id": "greet", "instruction": "Say hello", "tools": ["wiki/*"]}])
    assert (run.result, run.error and run.error.reason) == ((None, "ToolError") if rules else ("Hello.", None))


async def test_a_tool_that_did_its_work_never_fails_for_what_it_returns(start, model):
    code = """
    import datetime, decimal

    class Row:
        def __str__(self):
            return "row 1"

    @agent.tool
    def endless():
        return 10**5000

    @agent.tool
    def dated():
        return {"on": datetime.date(2026, 1, 2), "sum": decimal.Decimal("1.10"), "tags": {"a"}, "mean": float("nan")}

    @agent.tool
    def other() -> int:
        return [Row()]

    @agent.tool
    def binary():
        return b"\\xff"

    @agent.tool
    def huge():
        return "x" * 5_000_000

    @agent.task
    async def main(ctx):
        await ctx.invoke("Go.")
        return await ctx.tool(other)
    """
    model.script = [*map(calls, ("dated", "other", "binary", "huge", "endless")), "Done."]
    async with start(agent("a", code), profile(model.url)) as hive:
        assert (await hive.run("a")).result == ["row 1"]
    assert model.heard(5).startswith("The tool did its work")
    assert json.loads(model.heard(1)) == {"on": "2026-01-02", "sum": "1.10", "tags": ["a"], "mean": "NaN"}
    assert [model.heard(2), model.heard(3), model.heard(4)[:22]] == ['["row 1"]', "b'\\xff'", "The tool did its work."]
