"""Lists and calls remote tools over MCP."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from cachetools import TTLCache

from hivelet import limits
from hivelet.base.schemas import confined_value_problem
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.features.tools.mcp_results import outcome_of
from hivelet.gateway.features.tools.mcp_sessions import Connections, McpRefusal, SessionLost
from hivelet.gateway.features.tools.ports import ToolSession
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.guardian.decisions import Actor
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.resources.spec.tools import McpServer, traits

_LISTING_SECONDS = 30
_RECONNECT_AFTER_SECONDS = (0.5, 2.0)
T = TypeVar("T")


@dataclass(frozen=True)
class _Listing:
    tools: dict[str, Signature]
    has_sessions: bool


async def _reconnecting(attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries an attempt that fails with `ToolError`, for long enough to outlast a server's restart.

    An attempt that must not be repeated fails with another reason.
    """
    for pause in _RECONNECT_AFTER_SECONDS:
        try:
            return await attempt()
        except HiveletError as error:
            if error.reason != Reason.TOOL_ERROR or isinstance(error, SessionLost):
                raise
        await asyncio.sleep(pause)
    return await attempt()


class McpTools:
    """Implements the `RemoteTools` protocol with MCP. Each server's list of tools is cached briefly."""

    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self.connections = Connections(secrets, egress)
        self._listings: TTLCache[tuple[str, str, str], _Listing] = TTLCache(1024, _LISTING_SECONDS)

    async def _listing(self, actor: Actor, server: McpServer) -> _Listing:
        key = (actor.run.namespace, actor.agent, server.model_dump_json())
        if (found := self._listings.get(key)) is not None:
            return found
        self._listings[key] = found = await _reconnecting(partial(self._list, actor, server))
        return found

    async def listed(self, actor: Actor, server: McpServer) -> dict[str, Signature]:
        return (await self._listing(actor, server)).tools

    async def _list(self, actor: Actor, server: McpServer) -> _Listing:
        found, cursor = {}, None
        async with self.connections.connected(
            actor, server, min(_LISTING_SECONDS, server.timeout_seconds)
        ) as connection:
            while True:
                page = await connection.client.list_tools(cursor=cursor)
                for tool in page.tools:
                    described = {"description": tool.description or "", "parameters": tool.input_schema}
                    found[tool.name] = Signature(name=tool.name, **described)
                if len(found) > limits.SERVER_TOOLS:
                    message = f"The MCP server `{server.name}` has over {limits.SERVER_TOOLS} tools."
                    raise HiveletError(Reason.TOO_LARGE, message)
                if not (cursor := page.next_cursor):
                    break
        return _Listing(found, connection.session_id is not None)

    async def check(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> None:
        tools = await self.listed(actor, server)
        if name not in tools:
            raise HiveletError(Reason.NOT_FOUND, f"`{server.name}` has no tool `{name}`. {suggest(name, tools)}")
        if problem := await confined_value_problem(
            actor.run.namespace, tools[name].parameters, args, checked_again=True
        ):
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{server.name}/{name}`: {problem}.")

    async def call(
        self, actor: Actor, server: McpServer, name: str, args: dict[str, Any], stored: ToolSession
    ) -> tuple[Outcome, list[bytes]]:
        outcome = None

        async def once() -> None:
            nonlocal outcome
            sent, has_sessions = False, (await self._listing(actor, server)).has_sessions
            session = await self.connections.session_of(actor, server, stored) if has_sessions else None
            try:
                async with self.connections.connected(actor, server, server.timeout_seconds, session) as connection:
                    sent = True
                    result = await connection.client.call_tool(name, args)
                    outcome = await outcome_of(f"{server.name}/{name}", result, connection.secrets)
            except SessionLost:
                await stored.get(lost=session)
                message = (
                    f"The MCP server `{server.name}` has lost this task's session, with all that earlier calls opened "
                    "in it. This call did not run. The next one starts a new session."
                )
                raise SessionLost(Reason.TOOL_ERROR, message) from None
            except HiveletError as error:
                may_have_run = sent and not isinstance(error, McpRefusal)
                if outcome is None and may_have_run and error.reason in (Reason.TOOL_ERROR, Reason.TIMEOUT):
                    message = f"{error.message} The call may or may not have had its effect."
                    harmless = traits(f"{server.name}/{name}", [server]).idempotent
                    raise (error if harmless else HiveletError(Reason.OUTCOME_UNKNOWN, message)) from None
                if outcome is None and sent and error.reason == Reason.TOO_LARGE:
                    raise HiveletError(error.reason, f"{error.message} The call may have had its effect.") from None
                if outcome is None:
                    raise

        try:
            await _reconnecting(once)
        except HiveletError as error:
            return Outcome.failed(error.reason, error.message), []
        assert outcome is not None
        return outcome
