"""Reads what a tenant has due."""

from typing import NamedTuple

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script


class DueState(NamedTuple):
    due: list[str]
    """The names of the sorted sets that have a due member, and `audit` if a record lacks a seal."""
    next_ms: int | None
    queued: int
    questions: int


class DueStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.channel = f"{database.prefix}:due"
        """The channel on which a script says "TIME TENANT" when it has made that tenant due sooner."""

    async def look(self, tenant: str) -> DueState:
        due, *rest = await self._database.run(Script("core/lua/look.lua"), tenant)
        return DueState([name.decode() for name in due], *rest)
