"""Holds back the updates of `ctx.stream` from the journal, for as long as no replay needs them.

Code that only collects or prints a child's tokens can get them again after a crash, in other batches. Once the task
makes another effect, that effect may depend on the batches, so they are journaled first, as one entry.
"""

import asyncio
from dataclasses import dataclass, field

from hivelet.base.values import Json
from hivelet.protocol.journal import EffectSignature, Outcome, branch_of
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import Commit
from hivelet.protocol.worker.link import OutcomeReply
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.connection import Link

_MOST_CHARACTERS = 250_000
_UPDATE_CHARACTERS = 16


@dataclass
class HeldUpdates:
    """Holds the updates that one stream has handed to the code since its last journal entry."""

    key: str
    header: EffectSignature
    value: dict[str, Json] = field(default_factory=lambda: {"updates": [], "relayed": 0})
    """The entry's value. `relayed` counts the calls of `ctx.progress` that were made meanwhile, and not journaled."""
    characters: int = 0
    has_tokens: bool = False
    is_open: bool = True

    @property
    def is_full(self) -> bool:
        return self.characters > _MOST_CHARACTERS

    def add(self, batch: dict[str, Json]) -> None:
        self.value["updates"] += (updates := batch["updates"])
        self.value |= {name: batch[name] for name in ("after", "draft", "ended")}
        self.characters += sum(len(text) + _UPDATE_CHARACTERS for _, text in updates)
        self.has_tokens |= any(kind != "progress" for kind, _ in updates)


class StreamUpdates:
    """Keeps the held updates of all the streams of one attempt."""

    def __init__(self, link: Link, lease: Lease) -> None:
        self._link, self._lease = link, lease
        self._held: dict[str, HeldUpdates] = {}
        """The held updates by the path of the branch that reads them. A branch's next key journals the earlier ones."""
        self._saving = asyncio.Lock()
        self._replayed: dict[str, int] = {}
        """How many of each branch's next calls of `ctx.progress` an earlier attempt has relayed."""

    def hold(self, held: HeldUpdates) -> None:
        self._held[branch_of(held.key)] = held

    def replay(self, value: dict[str, Json]) -> None:
        """Notes that the current branch is about to get the updates of a journal entry."""
        self._replayed[branches.CURRENT.get().path] = value.get("relayed", 0)

    def skips_progress(self) -> bool:
        """Says whether an earlier attempt has relayed the progress that the current branch is about to report."""
        if skips := self._replayed.get(path := branches.CURRENT.get().path, 0) > 0:
            self._replayed[path] -= 1
        return skips

    def relays_progress(self) -> HeldUpdates | None:
        """Returns the updates with tokens that the current branch is reading, if any, and counts one progress."""
        held = self._held.get(branches.CURRENT.get().path)
        if not (held and held.is_open and held.has_tokens):
            return None
        held.value["relayed"] += 1
        return held

    def drop_within(self, path: str) -> None:
        """Forgets the updates of the branches below a path, which no replay will enter."""
        if self._held:
            self._held = {own: held for own, held in self._held.items() if not own.startswith(path)}

    async def save(self, *, only_relayed: bool = False) -> None:
        """Journals the held updates. With `only_relayed`, only those that the caller has seen."""
        if not self._held:
            return
        async with self._saving:
            for path, held in list(self._held.items()):
                if held.value["relayed"] or not only_relayed:
                    held.is_open = False
                    outcome = Outcome(value=held.value)
                    commit = Commit(lease=self._lease, key=held.key, header=held.header, outcome=outcome)
                    await self._link.request(commit, OutcomeReply)
                    if self._held.get(path) is held:
                        del self._held[path]
