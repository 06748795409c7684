"""Remote tools, over MCP. Each request has a session of its own, so a server's restart breaks nothing."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from cachetools import TTLCache

from hivelet import limits
from hivelet.errors import HiveletError, Reason, first_of, suggest
from hivelet.guardian.decisions import Actor
from hivelet.link.chat import Signature
from hivelet.link.records import Outcome
from hivelet.resources.tools import McpServer, traits
from hivelet.schemas import misfit
from hivelet.services.egress import Egress, claims_of
from hivelet.services.secrets import Secrets, header_values, redacted, without
from hivelet.values import Json, as_json

_LISTING_SECONDS = 30
_RECONNECT_AFTER_SECONDS = (0.5, 2.0)
# A result often comes twice, as text and as structured content.
_EVENT_BYTES = 3 * limits.VALUE_BYTES
_TURNED_AWAY = (401, 403, 429)
_NO_SUCH_CALL = (-32601, -32602)
T = TypeVar("T")


class _Refused(HiveletError):
    """The server says that it did not carry the call out."""


async def _reconnecting(attempt: Callable[[], Awaitable[T]]) -> T:
    """Sits out a server's restart. An attempt that must not be repeated fails with another reason."""
    for pause in _RECONNECT_AFTER_SECONDS:
        try:
            return await attempt()
        except HiveletError as error:
            if error.reason != Reason.TOOL_ERROR:
                raise
        await asyncio.sleep(pause)
    return await attempt()


class McpTools:
    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self._egress = egress
        self._listings: TTLCache[tuple[str, str, str], dict[str, Signature]] = TTLCache(1024, _LISTING_SECONDS)
        # Its messages quote URLs and whatever a server sent. What matters in them reaches the task as its error.
        logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)

    @asynccontextmanager
    async def _session(self, actor: Actor, server: McpServer, seconds: int) -> AsyncIterator[tuple[Any, list[str]]]:
        namespace = actor.run.namespace
        url = await self._egress.checked(server.url, namespace)
        headers, secrets = await header_values(self._secrets, namespace, server.headers)
        mcp = await asyncio.to_thread(import_module, "mcp")
        claims = claims_of(actor.origin_below(), namespace, actor.run.id)
        status, turned_away = "", False

        async def note(response: Any) -> None:
            """The library's errors leave the status out."""
            nonlocal status, turned_away
            if response.request.method == "POST":
                status = f" (status {response.status_code})" if response.is_error else ""
                if json.loads(response.request.content).get("method") == "tools/call":
                    turned_away = response.status_code in _TURNED_AWAY

        try:
            async with asyncio.timeout(seconds), self._egress.client(claims, headers, seconds) as http:
                http.event_hooks["response"].append(note)
                connect = import_module("mcp.client.streamable_http").streamable_http_client
                transport = connect(url, http_client=http, max_sse_event_size=_EVENT_BYTES)
                async with mcp.Client(transport, validate_tool_results=False, cache=None) as client:
                    yield client, secrets
        except Exception as error:
            cause = first_of(error)
            if isinstance(cause, HiveletError):
                raise cause from None
            said = f"no reply in {seconds} s" if isinstance(cause, TimeoutError) else str(cause) or type(cause).__name__
            message = f"The MCP server `{server.name}` failed: {redacted(said, [*secrets, url])}{status}"
            if turned_away or getattr(cause, "code", None) in _NO_SUCH_CALL:
                raise _Refused(Reason.TOOL_ERROR, message) from None
            raise HiveletError(
                Reason.TIMEOUT if isinstance(cause, TimeoutError) else Reason.TOOL_ERROR, message
            ) from None

    async def listed(self, actor: Actor, server: McpServer) -> dict[str, Signature]:
        key = (actor.run.namespace, actor.agent, server.model_dump_json())
        if (found := self._listings.get(key)) is not None:
            return found
        self._listings[key] = found = await _reconnecting(partial(self._list, actor, server))
        return found

    async def _list(self, actor: Actor, server: McpServer) -> dict[str, Signature]:
        found, cursor = {}, None
        async with self._session(actor, server, min(_LISTING_SECONDS, server.timeout_seconds)) as (client, _):
            while True:
                page = await client.list_tools(cursor=cursor)
                for tool in page.tools:
                    described = {"description": tool.description or "", "parameters": tool.input_schema}
                    found[tool.name] = Signature(name=tool.name, **described)
                if len(found) > limits.SERVER_TOOLS:
                    message = f"The MCP server `{server.name}` has over {limits.SERVER_TOOLS} tools."
                    raise HiveletError(Reason.TOO_LARGE, message)
                if not (cursor := page.next_cursor):
                    break
        return found

    async def check(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> None:
        tools = await self.listed(actor, server)
        if name not in tools:
            raise HiveletError(Reason.NOT_FOUND, f"`{server.name}` has no tool `{name}`. {suggest(name, tools)}")
        if wrong := misfit(tools[name].parameters, args, checked_again=True):
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{server.name}/{name}`: {wrong}.")

    async def call(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> Outcome:
        outcome = None

        async def once() -> None:
            nonlocal outcome
            sent = False
            try:
                async with self._session(actor, server, server.timeout_seconds) as (client, secrets):
                    sent = True
                    outcome = _outcome(f"{server.name}/{name}", await client.call_tool(name, args), secrets)
            except HiveletError as error:
                unsure = sent and not isinstance(error, _Refused)
                if outcome is None and unsure and error.reason in (Reason.TOOL_ERROR, Reason.TIMEOUT):
                    message = f"{error.message} The call may or may not have had its effect."
                    harmless = traits(f"{server.name}/{name}", [server]).idempotent
                    raise (error if harmless else HiveletError(Reason.OUTCOME_UNKNOWN, message)) from None
                if outcome is None:
                    raise

        try:
            await _reconnecting(once)
        except HiveletError as error:
            return Outcome.failed(error.reason, error.message)
        assert outcome is not None
        return outcome


def _text_of(part: Any) -> str:
    inner = getattr(part, "resource", part)
    return str(getattr(inner, "text", f"[{getattr(inner, 'uri', part.type)}]"))


def _outcome(tool: str, result: Any, secrets: list[str]) -> Outcome:
    text = "\n".join(map(_text_of, result.content))
    if result.is_error:
        return Outcome.failed(Reason.TOOL_ERROR, f"`{tool}` failed: {redacted(text, secrets)}")
    value: Json = text if result.structured_content is None else result.structured_content
    if isinstance(value, dict) and list(value) == ["result"]:
        # How the official servers wrap what is not an object.
        value = value["result"]
    return Outcome(value=without(as_json(value, f"The result of `{tool}`"), secrets))
