"""Defines what the tool effects need from an MCP client."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from hivelet.gateway.core.in_flight import InFlight
from hivelet.gateway.features.tools.store import ToolStore
from hivelet.gateway.storage.database import retry_on_outage
from hivelet.guardian.decisions import Actor
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.resources.spec.tools import McpServer


@dataclass(frozen=True)
class ToolSession:
    """Gives access to the stored id of a task's session with one MCP server."""

    store: ToolStore
    in_flight: InFlight
    tenant: str
    task: str
    server: str

    @property
    def key(self) -> Hashable:
        return self.tenant, self.task, self.server

    async def get(self, *, new: str | None = None, lost: str | None = None) -> str | None:
        """Returns the stored session. First stores `new` unless there is a session already, and deletes `lost`."""
        return await retry_on_outage(lambda: self.store.mcp_session(self.tenant, self.task, self.server, new, lost))

    async def until_task_ends(self) -> None:
        await self.in_flight.until_ended(self.tenant, self.task)


class RemoteTools(Protocol):
    """Lists, checks and calls the tools of MCP servers."""

    async def listed(self, actor: Actor, server: McpServer) -> dict[str, Signature]: ...

    async def check(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> None:
        """Raises an error unless the server has the tool, and the arguments match its schema."""

    async def call(
        self, actor: Actor, server: McpServer, name: str, args: dict[str, Any], stored: ToolSession
    ) -> tuple[Outcome, list[bytes]]:
        """Calls a tool, and returns its outcome, and the contents of the files that the outcome refers to."""
