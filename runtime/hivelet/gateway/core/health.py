"""Checks that Redis can hold the state, and remembers whether it answers."""

import logging
from collections.abc import Collection

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.storage import checks
from hivelet.gateway.storage.checks import StoreProblem
from hivelet.gateway.storage.database import Database

log = logging.getLogger(__name__)


class StoreHealth:
    """Tracks whether Redis is usable.

    The timer loop sets `healthy`, and the readiness probe and other loops read it.
    """

    def __init__(self, database: Database, accepted_losses: Collection[str]) -> None:
        self._database = database
        self._accepted_losses = accepted_losses
        self._has_passed = False
        self.healthy = False

    async def check(self) -> None:
        """Raises if Redis cannot hold the state, or would lose it.

        Once a check has passed, later problems are logged.
        """
        if fatal := " ".join(each.message for each in await self.problems() if each.fatal):
            if not self._has_passed:
                raise HiveletError(Reason.INVALID_INPUT, fatal)
            log.error("No gateway will start on this store. %s", fatal)
        await self._database.check_format()
        self._has_passed = True

    async def problems(self) -> list[StoreProblem]:
        return await checks.problems(self._database, self._accepted_losses)
