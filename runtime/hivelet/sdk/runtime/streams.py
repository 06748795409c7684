"""Holds back the updates of `ctx.stream` from the journal, for as long as no replay needs them.

Code that only collects or prints a child's tokens can get them again after a crash, in other batches. Once the task
makes another effect, that effect may depend on the batches, so they are journaled first, as one entry.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from hivelet import limits
from hivelet.base.values import Json
from hivelet.protocol.journal import EffectSignature, Outcome, branch_of
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import Commit, FollowChild, Progress
from hivelet.protocol.worker.link import OutcomeReply
from hivelet.sdk.runtime import branches
from hivelet.sdk.runtime.connection import Link
from hivelet.sdk.runtime.parking import Activity

_MOST_CHARACTERS = 250_000
_UPDATE_CHARACTERS = 16
LookUp = Callable[[str, str, object], Awaitable[tuple[str, EffectSignature, Outcome | None]]]
"""Takes the branch's next journal key for an effect of a kind, a name and arguments. See `Journal._look_up`."""


def _pieces(kind: str, text: str) -> list[list[str]]:
    """Splits an update so that `ctx.progress` can pass each piece on whole."""
    size = limits.PROGRESS_CHARACTERS
    return [[kind, text[:size]], *(["token", text[start : start + size]] for start in range(size, len(text), size))]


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
    """Reads the streams of one attempt, and keeps their held updates."""

    def __init__(self, link: Link, lease: Lease, activity: Activity, look_up: LookUp) -> None:
        self._activity, self._look_up = activity, look_up
        self._link, self._lease = link, lease
        self._held: dict[str, HeldUpdates] = {}
        """The held updates by the path of the branch that reads them. A branch's next key journals the earlier ones."""
        self._saving = asyncio.Lock()
        self._replayed: dict[str, int] = {}
        """How many of each branch's next calls of `ctx.progress` an earlier attempt has relayed."""

    async def follow(self, name: str, call_key: str) -> AsyncIterator[tuple[str, str]]:
        """Yields the kind and the text of each update of the child that was started at `call_key`."""
        batch: dict[str, Json] = {"after": 0, "ended": False}
        held: HeldUpdates | None = None
        while not batch["ended"]:
            if held is None or not held.is_open or held.is_full:
                key, header, outcome = await self._look_up("follow", name, None)
                held = None if outcome else HeldUpdates(key, header)
                if outcome:
                    batch = outcome.value
                    self._replayed[branch_of(key)] = batch.get("relayed", 0)
            if held:
                fetched = await self._next_updates(held, call_key, batch)
                if not held.is_open:
                    # Another branch has had the updates so far journaled, so these belong to the next entry.
                    continue
                held.add(batch := fetched)
                self._held[branch_of(held.key)] = held
            for kind, text in batch["updates"]:
                yield kind, text

    async def _next_updates(self, held: HeldUpdates, call_key: str, last: dict[str, Json]) -> dict[str, Json]:
        # The wait has a key of its own, because the updates so far may be journaled while it lasts.
        key, position = f"{held.key}.0", {"after": last["after"], "draft": last.get("draft", (0, 0))}
        await self._activity.admit(key)
        with self._activity.effect(key) as waiting:
            request = FollowChild(lease=self._lease, key=key, header=held.header, of=call_key, **position)
            batch: dict[str, Json] = (await self._link.request(request, OutcomeReply, waiting)).outcome.value
        return batch | {"updates": [piece for each in batch["updates"] for piece in _pieces(*each)]}

    async def relay(self, text: str) -> bool:
        """Sends progress without a journal entry if the current branch is reading tokens, and says whether it is."""
        if self._replayed.get(path := branches.CURRENT.get().path):
            self._replayed[path] -= 1
            return True
        held = self._held.get(path)
        if not (held and held.is_open and held.has_tokens):
            return False
        held.value["relayed"] += 1
        progress = Progress(lease=self._lease, key=held.key, header=held.header, text=text, is_relayed=True)
        await self._link.request(progress, OutcomeReply)
        return True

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
