"""Tracks the measurement of a model: which samples to take next, and the scores from the samples so far."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from hivelet.base.values import Json
from hivelet.capabilities.intervals import wilson
from hivelet.capabilities.probes import PROBES, SUITE, WEIGHTS, Probe
from hivelet.capabilities.profiles import DIMENSIONS, Dimension

NARROW_ENOUGH = 0.3
"""The interval width at which a probe stops. That takes 10 samples if they all agree, and at most 40."""
_FIRST_BATCH, _BATCH = 10, 5


@dataclass(frozen=True)
class Score:
    """Holds a dimension's score, and the two ends of its 95% confidence interval."""

    mean: float
    low: float
    high: float


class Tally(BaseModel, frozen=True):
    """Counts the samples of one probe, and how many of them succeeded."""

    successes: Annotated[int, Field(ge=0)] = 0
    n: Annotated[int, Field(ge=0)] = 0
    seconds: Annotated[float, Field(ge=0)] = 0
    """The total duration of the probe's model calls."""
    cut: Annotated[int, Field(ge=0)] = 0
    """The number of wrong replies that were cut off at `max_tokens`."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.successes > self.n:
            raise ValueError("There are more successes than samples.")
        return self


class Measurement(BaseModel, frozen=True):
    """Holds the settings and the tallies of one model's measurement, so that it can be continued later."""

    profile: str
    suite: int = SUITE
    seed: int = 0
    n_min: int = 10
    n_max: int = 40
    parallel: int = 1
    dimensions: list[Dimension] = list(DIMENSIONS)
    tallies: dict[str, Tally] = {}

    def _probes(self) -> list[Probe]:
        return [probe for probe in PROBES if probe.dimension in self.dimensions]

    def _tally(self, probe: Probe) -> Tally:
        return self.tallies.get(probe.id, Tally())

    def _is_done(self, probe: Probe) -> bool:
        tally = self._tally(probe)
        low, high = wilson(tally.successes, tally.n)
        return tally.n >= self.n_max or (tally.n >= self.n_min and high - low <= NARROW_ENOUGH)

    def next_batch(self) -> tuple[Probe, range] | None:
        """Returns the next probe and the indices of its next samples, or None if the measurement is complete."""
        for probe in self._probes():
            if not self._is_done(probe):
                n = self._tally(probe).n
                end = min(self.n_min, n + _FIRST_BATCH) if n < self.n_min else n + _BATCH
                return probe, range(n, min(end, self.n_max))
        return None

    def with_results(self, probe: Probe, results: list[Tally]) -> "Measurement":
        every = [self._tally(probe), *results]
        tally = Tally(**{name: round(sum(getattr(each, name) for each in every), 3) for name in Tally.model_fields})
        return self.model_copy(update={"tallies": {**self.tallies, probe.id: tally}})

    @property
    def progress(self) -> float:
        probes = self._probes()
        return sum(1 if self._is_done(each) else self._tally(each).n / self.n_max for each in probes) / len(probes)

    @property
    def samples(self) -> int:
        return sum(tally.n for tally in self.tallies.values())

    @property
    def seconds(self) -> float | None:
        """The duration of a typical call, leaving out the probes with long texts.

        It is the mean of each probe's mean, so that a probe that stops early does not shift it.
        """
        tallies = [self._tally(probe) for probe in PROBES if not probe.shares_text]
        means = [tally.seconds / tally.n for tally in tallies if tally.n]
        return round(sum(means) / len(means), 3) if means else None

    def scores(self) -> dict[str, Score]:
        """Returns the score of each dimension whose probes all have samples."""
        found = {}
        for dimension in DIMENSIONS:
            own = [(WEIGHTS[probe.difficulty], self._tally(probe)) for probe in PROBES if probe.dimension == dimension]
            if all(tally.n for _, tally in own):
                found[str(dimension)] = _weighted(own)
        return found

    def results(self) -> list[Json]:
        """Returns a row for each probe that has samples, with its tally, its success rate and its interval."""
        rows = []
        for probe in PROBES:
            if (tally := self._tally(probe)).n:
                low, high = wilson(tally.successes, tally.n)
                named = {"probe_id": probe.id, "dimension": probe.dimension, "difficulty": probe.difficulty}
                rate = {"ratio": tally.successes / tally.n, "ci_low": low, "ci_high": high}
                rows.append(named | tally.model_dump() | {name: round(value, 4) for name, value in rate.items()})
        return rows


def _weighted(tallies: list[tuple[int, Tally]]) -> Score:
    """Returns the weighted mean of the probes' success rates, with its interval.

    The probes' Wilson intervals are combined as independent errors, separately on each side (Zou and Donner's MOVER).
    """
    total = sum(weight for weight, _ in tallies)
    parts = [(weight, each.successes / each.n, *wilson(each.successes, each.n)) for weight, each in tallies]
    mean = sum(weight * rate for weight, rate, _, _ in parts) / total
    below = math.hypot(*(weight * (rate - low) for weight, rate, low, _ in parts)) / total
    above = math.hypot(*(weight * (high - rate) for weight, rate, _, high in parts)) / total
    return Score(round(mean, 4), round(mean - below, 4), round(mean + above, 4))
