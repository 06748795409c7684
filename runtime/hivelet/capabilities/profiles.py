"""Defines the scores that describe what a task requires and what a model can do."""

import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from hivelet.errors import BadValue, suggest

Dimension = Literal[
    "code_generation",
    "tool_usage",
    "reasoning",
    "planning",
    "structured_output",
    "context_span",
    "instruction_following",
]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
MAX_WEIGHT = 10**12
PRIOR_OUTCOMES = 20
"""The number of outcomes that an existing score counts as, when new outcomes are averaged into it."""
TYPICAL_INPUT, TYPICAL_OUTPUT = 1_000, 250
"""The numbers of input and output tokens in a typical call."""


def number(what: str, value: object, most: float | None = None) -> float:
    """Returns a value as a float, or raises `BadValue` unless it is a number from 0 to `most`."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= (most or sys.float_info.max):
        raise BadValue(f"{what} is {value!r:.40}. Give a number {f'from 0 to {most:g}' if most else 'of 0 or more'}.")
    return float(value)


def _by_dimension(what: str, given: object, most: float | None = None) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise BadValue(f"Give each {what} under its dimension, such as `reasoning`, and not as {given!r:.40}.")
    for name in given:
        if name not in DIMENSIONS:
            raise BadValue(f"There is no dimension `{name}`. {suggest(str(name), DIMENSIONS)}")
    return {name: number(f"The {what} of `{name}`", given[name], most) for name in DIMENSIONS if name in given}


class CapabilityProfile(Mapping[str, float]):
    """Maps dimensions to scores from 0 to 1, as in `CapabilityProfile(reasoning=0.8, planning=0.6)`.

    A dimension that was left out is not a key of the mapping, and reads as 0 when you access it as an attribute.
    """

    __slots__ = ("_scores",)
    code_generation: float
    tool_usage: float
    reasoning: float
    planning: float
    structured_output: float
    context_span: float
    instruction_following: float

    def __init__(self, scores: Mapping[str, float] | None = None, /, **named: float) -> None:
        given = {} if scores is None else scores
        self._scores = _by_dimension("score", given, 1) | _by_dimension("score", named, 1)

    def __getattr__(self, name: str) -> float:
        if name not in DIMENSIONS:
            raise AttributeError(f"There is no dimension `{name}`. {suggest(name, DIMENSIONS)}")
        return self.get(name, 0.0)

    def __getitem__(self, name: str) -> float:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        return f"CapabilityProfile({', '.join(f'{name}={score}' for name, score in self.items())})"


@dataclass(frozen=True, init=False)
class TaskProfile:
    """Describes the minimum scores that a task requires of a model.

    `weights` says how much a shortfall in each dimension matters. A dimension's weight defaults to its required score.
    """

    capabilities: CapabilityProfile
    weights: Mapping[str, float]

    def __init__(
        self, capabilities: Mapping[str, float] | None = None, weights: Mapping[str, float] | None = None
    ) -> None:
        object.__setattr__(self, "capabilities", CapabilityProfile(capabilities))
        object.__setattr__(self, "weights", _by_dimension("weight", {} if weights is None else weights, MAX_WEIGHT))


@dataclass(frozen=True)
class ModelProfile:
    """Describes one model: its scores, where they came from, and its price and speed."""

    model: str
    capabilities: CapabilityProfile = field(default_factory=CapabilityProfile)
    source: str = "seed"
    samples: int = 0
    """The number of probe samples and observations that the scores are based on."""
    usd: float | None = None
    """The price of a typical call, in dollars."""
    seconds: float | None = None
    """The duration of a typical call."""
    updated_at: float | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    evidence: Mapping[str, float] = field(default_factory=dict)
    """The number of outcomes that each observed score is based on."""

    def __post_init__(self) -> None:
        for name in ("model", "source"):
            if not (isinstance(text := getattr(self, name), str) and text):
                raise BadValue(f"`{name}` is {text!r:.40}. Give a name.")
        if type(self.samples) is not int or self.samples < 0:
            raise BadValue(f"`samples` is {self.samples!r:.40}. Give a whole number of 0 or more.")
        for name in ("usd", "seconds", "updated_at"):
            if (value := getattr(self, name)) is not None:
                number(f"`{name}`", value)
        if not isinstance(self.metadata, Mapping):
            raise BadValue(f"`metadata` is {self.metadata!r:.40}. Give a map.")
        object.__setattr__(self, "capabilities", CapabilityProfile(self.capabilities))
        _by_dimension("evidence", self.evidence)

    def with_observation(self, observed: Mapping[str, float], count: int = 1) -> Self:
        """Returns a copy whose scores include new observations.

        `observed` has the mean of `count` outcomes for some dimensions. Each is added to that dimension's running mean.
        """
        if type(count) is not int or count < 1:
            raise BadValue(f"`count` is {count!r:.40}. Give a whole number of 1 or more.")
        scores, evidence = dict(self.capabilities), dict(self.evidence)
        for name, outcome in CapabilityProfile(observed).items():
            weight = evidence.get(name, PRIOR_OUTCOMES if name in scores else 0)
            scores[name] = min((scores.get(name, 0) * weight + outcome * count) / (weight + count), 1)
            evidence[name] = weight + count
        learnt: dict[str, Any] = {"source": "measured", "samples": self.samples + count, "updated_at": time.time()}
        return replace(self, capabilities=CapabilityProfile(scores), evidence=evidence, **learnt)
