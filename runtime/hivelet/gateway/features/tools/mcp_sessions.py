"""Opens connections to MCP servers, and keeps the one session that a task has with each server.

A session's id is stored with its task, so any gateway can make the next call in it. The gateway that opened it also
keeps a connection open, because some servers end a session whose client does not answer their pings.
"""

import asyncio
import json
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from hivelet import limits
from hivelet.base.redaction import redacted
from hivelet.errors import HiveletError, Reason, first_of
from hivelet.gateway.features.tools.ports import ToolSession
from hivelet.gateway.outbound.egress import Egress, claims_of
from hivelet.gateway.outbound.reply_limits import MCP_SERVER
from hivelet.gateway.outbound.secrets import Secrets, header_values
from hivelet.guardian.decisions import Actor
from hivelet.resources.spec.tools import McpServer

_HEADER = "Mcp-Session-Id"
# This is above the transport's own limit, so that the transport's clearer error is raised first.
_EVENT_BYTES = 2 * limits.REPLY_BYTES
_REJECTED_STATUSES = (401, 403, 429)
_NO_SUCH_CALL = (-32601, -32602)
_KEPT_SECONDS = 3_600
_CLOSING_SECONDS = 5


class McpRefusal(HiveletError):
    """Reports a call that the server certainly did not carry out."""


class SessionLost(HiveletError):
    """Reports that the server no longer knows the session, and did not carry out the call."""


@dataclass
class Connection:
    """Holds an open MCP client, and what its HTTP responses have revealed."""

    secrets: list[str]
    """The secret header values, which must be redacted from results and errors."""
    client: Any = None
    session_id: str | None = None
    """The session's id, or None for a server that keeps no sessions."""
    status: int | None = None
    """The HTTP status of the last response, if that was an error. The MCP library's errors leave it out."""
    rejected: bool = False
    """Whether the server rejected the tool call with status 401, 403 or 429."""

    async def on_response(self, response: Any) -> None:
        """Records the session id and the status of an HTTP response."""
        self.session_id = self.session_id or response.headers.get(_HEADER)
        if response.request.method == "POST":
            self.status = response.status_code if response.is_error else None
            if json.loads(response.request.content).get("method") == "tools/call":
                self.rejected = response.status_code in _REJECTED_STATUSES


@cache
def _dispatcher() -> Callable[..., Any]:
    base: Any = import_module("mcp.shared.jsonrpc_dispatcher").JSONRPCDispatcher

    class UniqueIds(base):  # type: ignore[misc]
        """Gives each request a random id.

        An id must be unique within its session, but the library counts from 1 on each connection.
        """

        async def send_raw_request(self, method: str, params: Any, opts: Any = None, **more: Any) -> Any:
            return await super().send_raw_request(
                method, params, {**(opts or {}), "request_id": uuid.uuid4().hex}, **more
            )

    return UniqueIds


@asynccontextmanager
async def _resumed(mcp: Any, transport: Any, version: str) -> AsyncIterator[Any]:
    known = {"protocolVersion": version, "capabilities": {}, "serverInfo": {"name": "", "version": ""}}
    async with (
        transport as streams,
        mcp.ClientSession(dispatcher=_dispatcher()(*streams), validate_tool_results=False) as session,
    ):
        session.adopt(import_module("mcp.types").InitializeResult.model_validate(known))
        yield session


class Connections:
    """Opens connections to MCP servers, and keeps one open for each session that this gateway started."""

    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self._egress = egress
        self._holding: dict[Hashable, asyncio.Task[None]] = {}
        self._opening: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        # The library's log is silenced, because it quotes URLs and whatever a server sent. The important part reaches
        # the task as its error.
        logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)

    @asynccontextmanager
    async def connected(
        self, actor: Actor, server: McpServer, seconds: int, session: str | None = None, *, keep: bool = False
    ) -> AsyncIterator[Connection]:
        """Connects to a server, and resumes `session` if that is given.

        Otherwise it opens a new session, which ends with the block unless `keep` is set.
        """
        namespace, (version, _, id) = actor.run.namespace, (session or "").partition(" ")
        url = await self._egress.checked(server.url, namespace)
        headers, secrets = await header_values(self._secrets, namespace, server.headers)
        mcp = await asyncio.to_thread(import_module, "mcp")
        claims, connection = claims_of(actor.child_caller(), namespace, actor.run.id), Connection(secrets)
        egress_transport = self._egress.transport(namespace, f"The MCP server `{server.name}`", MCP_SERVER)
        try:
            async with (
                asyncio.timeout(seconds),
                self._egress.client(
                    egress_transport, claims, {**headers, **({_HEADER: id} if id else {})}, seconds
                ) as http,
            ):
                http.event_hooks["response"].append(connection.on_response)
                transport = import_module("mcp.client.streamable_http").streamable_http_client(
                    url, http_client=http, max_sse_event_size=_EVENT_BYTES, terminate_on_close=not (id or keep)
                )
                fresh = {"validate_tool_results": False, "cache": None}
                async with _resumed(mcp, transport, version) if id else mcp.Client(transport, **fresh) as client:
                    connection.client = client
                    yield connection
        except Exception as error:
            cause = egress_transport.fault or first_of(error)
            if isinstance(cause, HiveletError):
                raise cause from None
            detail = (
                f"no reply in {seconds} s" if isinstance(cause, TimeoutError) else str(cause) or type(cause).__name__
            )
            status = f" (status {connection.status})" if connection.status else ""
            message = f"The MCP server `{server.name}` failed: {redacted(detail, [*secrets, url])}{status}"
            # The specification asks for 404. Servers that follow the TypeScript SDK's examples answer 400.
            if id and (connection.status == 404 or (connection.status == 400 and "session" in detail.lower())):
                raise SessionLost(Reason.TOOL_ERROR, message) from None
            # With a session to resume, the call is the first request, and may never have reached the server.
            if (
                connection.rejected
                or type(cause.__cause__ or cause).__name__ == "ConnectError"
                or getattr(cause, "code", None) in _NO_SUCH_CALL
            ):
                raise McpRefusal(Reason.TOOL_ERROR, message) from None
            raise HiveletError(
                Reason.TIMEOUT if isinstance(cause, TimeoutError) else Reason.TOOL_ERROR, message
            ) from None

    async def _end(self, actor: Actor, server: McpServer, session: str) -> None:
        namespace, (version, _, id) = actor.run.namespace, session.partition(" ")
        headers, _ = await header_values(self._secrets, namespace, server.headers)
        headers = {**headers, _HEADER: id, "MCP-Protocol-Version": version}
        claims = claims_of(actor.child_caller(), namespace, actor.run.id)
        egress_transport = self._egress.transport(namespace, f"The MCP server `{server.name}`", MCP_SERVER)
        async with self._egress.client(egress_transport, claims, headers, _CLOSING_SECONDS) as http:
            await http.delete(await self._egress.checked(server.url, namespace))

    async def _hold(
        self, actor: Actor, server: McpServer, stored: ToolSession, opened: asyncio.Future[str | None]
    ) -> None:
        """Opens a session unless `opened` already holds one, and ends the session when its task ends."""
        try:
            if opened.done():
                await asyncio.wait_for(stored.until_task_ends(), _KEPT_SECONDS)
            else:
                async with self.connected(actor, server, _KEPT_SECONDS, keep=True) as connection:
                    id = connection.session_id
                    opened.set_result(id and f"{connection.client.protocol_version} {id}")
                    if id:
                        await stored.until_task_ends()
            if session := opened.result():
                await self._end(actor, server, session)
        except Exception as error:
            # A session that cannot be ended expires at its server.
            if not opened.done():
                opened.set_exception(error)

    async def session_of(self, actor: Actor, server: McpServer, stored: ToolSession) -> str | None:
        """Returns the task's session as "VERSION ID". The task's first call opens the session."""
        async with self._opening.setdefault(stored.key, asyncio.Lock()):
            session, opened = await stored.get(), asyncio.Future[str | None]()
            if session and stored.key in self._holding:
                return session
            if session:
                opened.set_result(session)
            if previous := self._holding.get(stored.key):
                previous.cancel()
            self._holding[stored.key] = holding = asyncio.create_task(self._hold(actor, server, stored, opened))
            holding.add_done_callback(
                lambda done: self._holding.get(stored.key) is done and self._holding.pop(stored.key)
            )
            try:
                await asyncio.wait([opened], timeout=server.timeout_seconds)
                if not opened.done():
                    message = f"The MCP server `{server.name}` failed: no reply in {server.timeout_seconds} s"
                    raise HiveletError(Reason.TIMEOUT, message)
                return session or (opened.result() and await stored.get(new=opened.result()))
            except BaseException:
                holding.cancel()
                raise

    async def close(self) -> None:
        """Closes the connections without ending their sessions, so that tasks can continue through another gateway."""
        holding = list(self._holding.values())
        for each in holding:
            each.cancel()
        await asyncio.gather(*holding, return_exceptions=True)
