"""Ranks models for a task. Only a shortfall counts, so cost and speed decide among the models that are good enough."""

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
    """Describes how well one model fits a task."""

    model: ModelProfile
    score: float
    gaps: dict[str, float]
    """The amount by which the model falls short, in each dimension where it does."""

    @property
    def model_name(self) -> str:
        return self.model.model


@dataclass(frozen=True)
class Selection(Match):
    """Describes the best model for a task. `ranked` has all the eligible models, the best first."""

    ranked: list[Match]


def gaps_of(task: TaskProfile, model: ModelProfile) -> dict[str, float]:
    short = {name: needed - model.capabilities.get(name, 0) for name, needed in task.capabilities.items()}
    return {name: gap for name, gap in short.items() if gap > 0}


def match_score(task: TaskProfile, model: ModelProfile) -> float:
    """Returns how well a model fits a task, from 0 to 1.

    The score is 1 minus the weighted mean of the model's shortfalls, over the dimensions that the task requires.
    """
    weights = {name: task.weights.get(name, needed) for name, needed in task.capabilities.items() if needed}
    if not (total := sum(weights.values())):
        return 1.0
    return max(1 - sum(weights[name] * gap for name, gap in gaps_of(task, model).items()) / total, 0.0)


def falls_short(task: TaskProfile, model: ModelProfile) -> bool:
    """Returns whether a model is known to be too weak for a task. An unknown score does not count either way."""
    needs = {name: needed for name, needed in task.capabilities.items() if needed and task.weights.get(name, needed)}
    known = {name: model.capabilities[name] for name in needs if name in model.capabilities}
    if len(needs) > 1 and set(needs.values()) == {1}:
        # A task asks for the strongest model by requiring 1 everywhere. No model reaches that, so the mean decides.
        return bool(known) and sum(known.values()) / len(known) < _WEAK
    return any(score < needs[name] for name, score in known.items())


def is_stronger(task: TaskProfile, model: ModelProfile, other: ModelProfile) -> bool:
    """Returns whether a model's known scores add up to more than another's, in the dimensions that a task requires."""
    needed = [name for name, least in task.capabilities.items() if least] or list(DIMENSIONS)
    known = [name for name in needed if name in model.capabilities and name in other.capabilities]
    return sum(model.capabilities[name] - other.capabilities[name] for name in known) > 0


def _or_infinity(amount: float | None) -> float:
    return math.inf if amount is None else amount


def _by_value(task: TaskProfile, model: ModelProfile) -> tuple[float, ...]:
    needed = [name for name, least in task.capabilities.items() if least] or list(DIMENSIONS)
    strength = sum(model.capabilities.get(name, 0) for name in needed)
    return _or_infinity(model.usd) / strength if strength else math.inf, -strength


_TIE_BREAKERS: dict[str, Callable[[TaskProfile, ModelProfile], tuple[float, ...]]] = {
    "cheapest": lambda _, model: (_or_infinity(model.usd), _or_infinity(model.seconds)),
    "fastest": lambda _, model: (_or_infinity(model.seconds), _or_infinity(model.usd)),
    "value": _by_value,
}


def _within(models: list[ModelProfile], max_usd: float | None, max_seconds: float | None) -> list[ModelProfile]:
    """Returns the models that are within the ceilings.

    A model with an unknown price is excluded. One with an unknown time passes, because only calling it can measure
    that.
    """
    if max_usd is not None:
        most = number("`max_usd`", max_usd)
        if not (models := [model for model in models if _or_infinity(model.usd) <= most]):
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
    """Returns the best model in `catalog` for a task, together with the whole ranking.

    Models are ranked by their match score, then by `prefer`, and then by name. Those that are known to fall short come
    last. `max_usd` and `max_seconds` exclude models by the price and the duration of a typical call. If no model is
    left, it raises a `HiveletError` that is also a `ValueError`.
    """
    if prefer not in _TIE_BREAKERS:
        raise BadValue(f"There is no preference `{prefer}`. {suggest(str(prefer), _TIE_BREAKERS)}")
    if not (models := list(catalog)):
        raise BadValue("The catalog is empty. Give it at least one model.")
    ranked = sorted(
        (Match(each, match_score(task, each), gaps_of(task, each)) for each in _within(models, max_usd, max_seconds)),
        key=lambda each: (
            falls_short(task, each.model),
            -each.score,
            _TIE_BREAKERS[prefer](task, each.model),
            each.model_name,
        ),
    )
    return Selection(ranked[0].model, ranked[0].score, ranked[0].gaps, ranked)
