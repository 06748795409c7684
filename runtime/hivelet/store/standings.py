"""What calls have shown of each model, and which models are resting."""

from collections.abc import Sequence
from dataclasses import dataclass

from hivelet.capabilities.profiles import DIMENSIONS, Dimension
from hivelet.store.connection import NANOS, Database, pairs


@dataclass(frozen=True)
class Seen:
    calls: int
    seconds: float
    usd: float
    """Like `seconds` and `written`, of all the calls."""
    written: int
    """Output tokens."""
    outcomes: dict[Dimension, tuple[int, int]]
    """By dimension: the successes, and how many in all."""


@dataclass(frozen=True)
class Rest:
    seconds: float
    asked: bool
    """Whether the provider asked for it. Otherwise the model failed, and others come first for a while."""


class StandingStore:
    """A model is known by an id that changes with its manifest."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def seen(self, tenant: str, ids: Sequence[str]) -> list[Seen]:
        found = []
        for timed, checked in await self._database.run("standings", tenant, ids=ids) or []:
            sums = {name: int(value) for name, value in pairs([*timed, *checked]).items()}
            outcomes = {name: (sums.get(f"{name} right", 0), sums[name]) for name in DIMENSIONS if name in sums}
            calls, ms, usd, written = (sums.get(name, 0) for name in ("calls", "ms", "usd", "written"))
            found.append(Seen(calls, ms / 1000, usd / NANOS, written, outcomes))
        return found

    async def rests(self, tenant: str, ids: Sequence[str]) -> list[Rest]:
        return [
            Rest(max(ms, 0) / 1000, why == b"asked") for ms, why in await self._database.run("rests", tenant, ids=ids)
        ]

    async def rest(self, tenant: str, id: str, rest: Rest) -> None:
        await self._database.run("rest", tenant, id=id, ms=max(round(rest.seconds * 1000), 1), asked=rest.asked)
