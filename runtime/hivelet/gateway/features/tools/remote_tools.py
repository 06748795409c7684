"""Lists, checks and calls remote tools, and repeats only the calls that are safe to repeat."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from cachetools import TTLCache

from hivelet.base.schemas import confined_value_problem
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.features.tools.endpoints import ServerClients, ToolEndpoint
from hivelet.gateway.features.tools.failures import CallRefused, FinalFailure
from hivelet.gateway.features.tools.mcp.client import list_mcp_tools
from hivelet.gateway.features.tools.mcp.sessions import McpSessions
from hivelet.gateway.features.tools.openapi.client import ApiDocuments
from hivelet.gateway.features.tools.ports import RemoteCall, ServerTools
from hivelet.protocol.journal import Failure, Outcome
from hivelet.protocol.signatures import Signature

_LISTING_SECONDS = 30
_RECONNECT_AFTER_SECONDS = (0.5, 2.0)
T = TypeVar("T")

SERVER_DOWN = (Reason.TOOL_ERROR, Reason.TIMEOUT, Reason.SERVER_FAILED, Reason.INVALID_DOCUMENT)


async def _reconnecting(attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries an attempt that fails with `ToolError`, for long enough to outlast a server's restart.

    An attempt that must not be repeated fails with another reason.
    """
    for pause in _RECONNECT_AFTER_SECONDS:
        try:
            return await attempt()
        except HiveletError as error:
            if error.reason != Reason.TOOL_ERROR or isinstance(error, FinalFailure):
                raise
        await asyncio.sleep(pause)
    return await attempt()


def failed_call(error: HiveletError) -> Outcome:
    """Returns the outcome of a call to which the tool itself gave no answer."""
    is_outage = error.reason in (*SERVER_DOWN, Reason.OUTCOME_UNKNOWN)
    return Outcome(error=Failure.of(error.reason, error.message).model_copy(update={"is_outage": is_outage}))


class RemoteTools:
    """Serves the tools of MCP servers and of OpenAPI documents. Each server's list of tools is cached briefly."""

    def __init__(self, clients: ServerClients) -> None:
        self._sessions, self._documents = McpSessions(clients), ApiDocuments(clients)
        self._listings: TTLCache[str, ServerTools] = TTLCache(1024, _LISTING_SECONDS)

    async def close(self) -> None:
        await self._sessions.close()

    async def list_now(self, endpoint: ToolEndpoint) -> ServerTools:
        """Asks the server once, whatever the cache holds."""
        if endpoint.spec.openapi:
            return await self._documents.tools(endpoint, endpoint.spec.openapi)
        return await list_mcp_tools(self._sessions, endpoint)

    async def _listing(self, endpoint: ToolEndpoint) -> ServerTools:
        if (found := self._listings.get(key := endpoint.key)) is None:
            self._listings[key] = found = await _reconnecting(partial(self.list_now, endpoint))
        return found

    async def listed(self, endpoint: ToolEndpoint) -> dict[str, Signature]:
        return (await self._listing(endpoint)).signatures

    async def check(self, endpoint: ToolEndpoint, name: str, args: dict[str, Any]) -> None:
        """Raises an error unless the server has the tool, and the arguments match its schema."""
        tools = await self.listed(endpoint)
        if name not in tools:
            raise HiveletError(Reason.NOT_FOUND, f"`{endpoint.name}` has no tool `{name}`. {suggest(name, tools)}")
        if problem := await confined_value_problem(
            endpoint.namespace, tools[name].parameters, args, checked_again=True
        ):
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{endpoint.name}/{name}`: {problem}.")

    async def call(self, call: RemoteCall, *, idempotent: bool) -> tuple[Outcome, list[bytes]]:
        """Calls a tool, and returns its outcome, and the contents of the files that the outcome refers to."""

        async def once() -> None:
            call.is_sent = False
            try:
                await (await self._listing(call.endpoint)).attempt(call)
            except HiveletError as error:
                if call.result:
                    return
                may_have_run = call.is_sent and not isinstance(error, CallRefused)
                if may_have_run and error.reason in (Reason.TOOL_ERROR, Reason.TIMEOUT) and not idempotent:
                    message = f"{error.message} The call may or may not have had its effect."
                    raise HiveletError(Reason.OUTCOME_UNKNOWN, message) from None
                if may_have_run and error.reason == Reason.TOO_LARGE:
                    raise HiveletError(error.reason, f"{error.message} The call may have had its effect.") from None
                raise

        try:
            await _reconnecting(once)
        except HiveletError as error:
            return failed_call(error), []
        assert call.result
        return call.result
