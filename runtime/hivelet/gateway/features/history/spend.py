"""Splits what a run has cost among its tasks and their models, so that the parts add up to the whole."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hivelet.gateway.core.records.runs import TaskView
from hivelet.gateway.features.usage.reports import Sums, added, spend_of
from hivelet.gateway.storage.database import NANOS
from hivelet.protocol.history import ModelSpend
from hivelet.resources.kinds.run import Usage

ByModel = Mapping[str | None, Sums]


def usage_of(tokens: int | None, nanos: int | None) -> Usage:
    return Usage(tokens=tokens or 0, usd=(nanos or 0) / NANOS)


def own_spend(tasks: Sequence[TaskView]) -> dict[str, ByModel]:
    """Returns what each task itself has spent. What an earlier release counted only as a total has no model."""
    rest = {task.id: [task.tokens or 0, task.nanos or 0] for task in tasks}
    found: dict[str, dict[str | None, Sums]] = {}
    for task in tasks:
        found[task.id] = {model: [*map(int, sums.split())] for model, sums in (task.spend or {}).items()}
        _, tokens, nanos, _, unsure_tokens, unsure_nanos = added(found[task.id].values())
        for id, less in (
            (task.id, (tokens + unsure_tokens, nanos + unsure_nanos)),
            (task.parent, (task.tokens, task.nanos)),
        ):
            if id in rest:
                rest[id] = [left - (each or 0) for left, each in zip(rest[id], less, strict=True)]
    for id, (tokens, nanos) in rest.items():
        if tokens > 0 or nanos > 0:
            found[id][None] = [0, tokens, nanos, 0, 0, 0]
    return dict(found)


def by_model(spends: Iterable[ByModel]) -> list[ModelSpend]:
    rows = defaultdict[str | None, list[Sums]](list)
    for spend in spends:
        for model, sums in spend.items():
            rows[model].append(sums)
    return [ModelSpend(model=model, **vars(spend_of(added(rows[model])))) for model in sorted(rows, key=str)]
