"""Which model fits a task. Only a shortfall counts, so cost and speed decide among all that are good enough."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from hivelet.capabilities.profiles import DIMENSIONS, ModelProfile, TaskProfile, number
from hivelet.errors import BadValue, suggest

Preference = Literal["cheapest", "fastest", "value"]
_WEAK = 0.5


@dataclass(frozen=True)
class Match:
    model: ModelProfile
    score: float
    gaps: dict[str, float]
    """By how much it falls short, in each dimension where it does."""

    @property
    def model_name(self) -> str:
        return self.model.model


@dataclass(frozen=True)
class Selection(Match):
    ranked: list[Match]


def gaps_of(task: TaskProfile, model: ModelProfile) -> dict[str, float]:
    short = {name: needed - model.capabilities.get(name, 0) for name, needed in task.capabilities.items()}
    return {name: gap for name, gap in short.items() if gap > 0}


def match_score(task: TaskProfile, model: ModelProfile) -> float:
    """1 less the weighted mean of the gaps, over the dimensions that the task needs."""
    weights = {name: task.weights.get(name, needed) for name, needed in task.capabilities.items() if needed}
    if not (total := sum(weights.values())):
        return 1.0
    return max(1 - sum(weights[name] * gap for name, gap in gaps_of(task, model).items()) / total, 0.0)


def falls_short(task: TaskProfile, model: ModelProfile) -> bool:
    """Whether the model is known to be too weak. A score that nobody knows says nothing either way."""
    needs = {name: needed for name, needed in task.capabilities.items() if needed and task.weights.get(name, needed)}
    known = {name: model.capabilities[name] for name in needs if name in model.capabilities}
    if len(needs) > 1 and set(needs.values()) == {1}:
        # Full marks in everything is how a task asks for the strongest, and no model has those.
        return bool(known) and sum(known.values()) / len(known) < _WEAK
    return any(score < needs[name] for name, score in known.items())


def _known(amount: float | None) -> float:
    return math.inf if amount is None else amount


def _by_value(task: TaskProfile, model: ModelProfile) -> tuple[float, ...]:
    needed = [name for name, least in task.capabilities.items() if least] or list(DIMENSIONS)
    strength = sum(model.capabilities.get(name, 0) for name in needed)
    return _known(model.usd) / strength if strength else math.inf, -strength


_TIES: dict[str, Callable[[TaskProfile, ModelProfile], tuple[float, ...]]] = {
    "cheapest": lambda _, model: (_known(model.usd), _known(model.seconds)),
    "fastest": lambda _, model: (_known(model.seconds), _known(model.usd)),
    "value": _by_value,
}


def _within(models: list[ModelProfile], max_usd: float | None, max_seconds: float | None) -> list[ModelProfile]:
    """An unknown price is not zero. An unknown time passes, since only calls can make it known."""
    if max_usd is not None:
        most = number("`max_usd`", max_usd)
        if not (models := [model for model in models if _known(model.usd) <= most]):
            raise BadValue(f"No model is known to cost ${most:g} a call or less. Raise that ceiling, or give prices.")
    if max_seconds is not None:
        most = number("`max_seconds`", max_seconds)
        if not (models := [model for model in models if (model.seconds or 0) <= most]):
            raise BadValue(f"Every model that is left takes over {most:g} s a call. Raise that ceiling.")
    return models


def select_model(
    task: TaskProfile,
    catalog: Iterable[ModelProfile],
    *,
    prefer: Preference = "cheapest",
    max_usd: float | None = None,
    max_seconds: float | None = None,
) -> Selection:
    """Ranks the models within the ceilings by score, `prefer` and name. Those known to fall short come last."""
    if prefer not in _TIES:
        raise BadValue(f"There is no preference `{prefer}`. {suggest(str(prefer), _TIES)}")
    if not (models := list(catalog)):
        raise BadValue("The catalog is empty. Give it at least one model.")
    ranked = sorted(
        (Match(each, match_score(task, each), gaps_of(task, each)) for each in _within(models, max_usd, max_seconds)),
        key=lambda each: (falls_short(task, each.model), -each.score, _TIES[prefer](task, each.model), each.model_name),
    )
    return Selection(ranked[0].model, ranked[0].score, ranked[0].gaps, ranked)
