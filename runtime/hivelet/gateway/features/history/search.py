"""Finds the runs that match a filter and that a person may see, the newest first."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from hivelet.base.pacing import yield_if_slow
from hivelet.gateway.auth.identity import READING, Principal
from hivelet.gateway.core.records import search
from hivelet.gateway.core.records.runs import RunSummary
from hivelet.gateway.core.records.search import IndexedRun, indexed_caller, indexed_runs, searchable
from hivelet.gateway.core.reports import state_of
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.submissions import NEVER
from hivelet.gateway.features.history.spend import usage_of
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.protocol.filters import RunFilter
from hivelet.protocol.history import RunPage, RunRow
from hivelet.resources.pools import WorkerPool

_MOST_READS = 64
"""How often one page reads from Redis. The page may then be short without being the last."""
_FIRST_BYTES, _MOST_BYTES = 1, 2_000_000


def _row(run: RunSummary) -> RunRow:
    return RunRow(
        **run.model_dump(include={"id", "caller", "reason", "retry_of", "retried_as"}),
        title=run.title or "",
        to=WorkerPool.parse(run.pool).owner,
        state=state_of(run.state, asks=bool(run.questions)),
        created=run.place / 1e6,
        ended=run.changed_ms / 1e3 if run.state.ended else None,
        usage=usage_of(run.tokens, run.nanos),
        unconfirmed=usage_of(run.unconfirmed_tokens, run.unconfirmed_nanos),
    )


def _as_indexed(run: RunSummary) -> IndexedRun:
    """Describes a run that an earlier release stored, and that the index therefore lacks."""
    letter, shown = (
        search.STATE_LETTERS.get(run.state, search.OPEN),
        searchable(f"{run.title or ''} {run.reason or ''}"),
    )
    return IndexedRun(run.id, letter, run.place, indexed_caller(run.caller), [WorkerPool.parse(run.pool).owner], shown)


@dataclass
class _Query:
    """Applies a filter, and a person's rights, to runs."""

    wanted: RunFilter
    principal: Principal
    only_own: bool
    _rights: dict[tuple[bool, str], tuple[bool, bool]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        wanted = self.wanted
        self.words, self.caller = searchable(wanted.q).split(), indexed_caller(wanted.caller)
        self.own = indexed_caller(self.principal.caller.origin.name)
        self.letter = wanted.state and search.STATE_LETTERS.get(wanted.state, search.OPEN)
        self.since = int(wanted.since.timestamp() * 1e6) if wanted.since else 0

    def needles(self) -> list[str]:
        """Returns texts that a block must have, if any of its runs is to match. The rarest kinds come first."""
        wanted, callers = self.wanted, {self.caller, self.own if self.only_own else ""}
        return [
            *([search.ID_START + wanted.id] if wanted.id else []),
            *sorted(self.words, key=len, reverse=True),
            *(f"{search.CALLER}{each}{search.CALLER}" for each in callers if each),
            *(f"{search.AGENT}{each}{search.AGENT}" for each in (wanted.agent, wanted.to) if each),
            *([search.STATE + self.letter] if self.letter else []),
        ]

    async def _may(self, is_own: bool, to: str) -> tuple[bool, bool]:
        """Returns whether the person may see such a run, and whether they may search all of its request."""
        if (is_own, to) not in self._rights:
            own = is_own and await self.principal.may(to, "call")
            self._rights[is_own, to] = (
                own or await self.principal.may(to, *READING),
                own or await self.principal.may(to, "read"),
            )
        return self._rights[is_own, to]

    def _has_words(self, run: IndexedRun, text: str) -> bool:
        text = " ".join([text, run.caller, *run.agents])
        return all(word in text or run.id.startswith(word) for word in self.words)

    def may_match(self, run: IndexedRun) -> bool:
        wanted = self.wanted
        return (
            run.id.startswith(wanted.id)
            and self.letter in (None, run.letter)
            and self.caller in ("", run.caller)
            and wanted.to in ("", run.agents[0])
            and (not wanted.agent or wanted.agent in run.agents)
            and run.place >= self.since
            and (not self.words or self._has_words(run, f"{run.shown} {run.request}"))
        )

    async def allows(self, run: IndexedRun, is_own: bool) -> bool:
        may_see, may_search = await self._may(is_own, run.agents[0])
        return may_see and (may_search or self._has_words(run, run.shown))


class RunSearch:
    def __init__(self, history: HistoryStore, runs: RunStore) -> None:
        self._history = history
        self._runs = runs

    async def _batches(self, tenant: str, query: _Query, before: int) -> AsyncIterator[tuple[list[IndexedRun], int]]:
        """Yields runs that may match, each batch with the `before` from which the search goes on."""
        needles, is_last, most_bytes = query.needles(), False, _FIRST_BYTES
        while before > query.since and not is_last:
            blocks, rest, is_last = await self._history.blocks(tenant, needles, before, query.since, most_bytes)
            found = []
            for block in blocks:
                found += [run for run in indexed_runs(block) if run.place < before and query.may_match(run)]
                await yield_if_slow()
            # Most searches are served by their first block, and the others should not need hundreds of reads.
            most_bytes = min(4 * sum(map(len, blocks)) + most_bytes, _MOST_BYTES)
            yield found, (before := rest)
        while before > query.since:
            batch, last = await self._runs.newest(tenant, before)
            yield [run for run in map(_as_indexed, batch) if query.may_match(run)], (before := last or 0)

    async def page(self, principal: Principal, wanted: RunFilter, before: int | None, size: int) -> RunPage:
        tenant, name, names = principal.catalog.tenant, principal.caller.origin.name, principal.catalog.names()
        only_own = not await _sees_others(principal, names)
        query, found, reads = _Query(wanted, principal, only_own), list[RunRow](), 0
        before = min(before or NEVER, int(wanted.until.timestamp() * 1e6) + 1 if wanted.until else NEVER)
        async for batch, rest in self._batches(tenant, query, before):
            # The index has callers in lower case, so the rights are checked again on each run's own record.
            allowed = {run.id: run for run in batch if await query.allows(run, run.caller == query.own)}
            places = [(run.id, run.place) for run in allowed.values()]
            for first in range(0, len(places), 4 * size):
                for run in await self._runs.summaries(tenant, dict(places[first : first + 4 * size])):
                    row = _row(run)
                    if wanted.state in (None, row.state) and await query.allows(allowed[run.id], run.caller == name):
                        found.append(row)
                    if len(found) == size:
                        return RunPage(runs=found, next=run.place)
            if (reads := reads + 1) == _MOST_READS:
                return RunPage(runs=found, next=rest if rest > query.since else None)
        return RunPage(runs=found, next=None)


async def _sees_others(principal: Principal, names: list[str]) -> bool:
    """Returns whether a person may see anyone else's runs. The empty name stands for all agents, also deleted ones."""
    for name in ("", *names):
        if await principal.may(name, *READING):
            return True
    return False
