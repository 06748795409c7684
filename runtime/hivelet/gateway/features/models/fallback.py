"""Decides which of a call's models is tried next, and when."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hivelet.errors import Reason
from hivelet.gateway.features.models.ports import Adjustments, AttemptResult
from hivelet.gateway.features.models.store import Cooldown
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.evaluation import OUTAGES
from hivelet.protocol.journal import Failure, Outcome

_REFUSED = "was refused"
LONGEST_WAIT_SECONDS = 60
_LONGEST_COOLDOWN_SECONDS = 3_600
_DOWN = Cooldown(30, asked=False)
_PAUSES = (0.5, 2.0)
_RATE_LIMIT_PAUSES = (2.0, 8.0, 20.0, 30.0)
"""The pauses after a rate limit whose provider names no delay.

They add up to a minute, because most limits count by the minute.
"""
_MOST_ADJUSTMENTS = 16


@dataclass
class FallbackState:
    """Tracks the attempts that one model call has made so far."""

    _attempts: Counter[str] = field(default_factory=Counter)
    _adjusted: Counter[str] = field(default_factory=Counter)
    adjustments: defaultdict[str, Adjustments] = field(default_factory=lambda: defaultdict(Adjustments))
    _not_before: dict[str, float] = field(default_factory=dict)
    _failures: dict[str, Failure] = field(default_factory=dict)
    general_errors: dict[str, str] = field(default_factory=dict)
    """The error of each model whose failure had nothing to do with this call."""
    _exhausted: set[str] = field(default_factory=set)
    _refusal: Verdict | None = None
    _skip_reasons: dict[str, str] = field(default_factory=dict)
    """The reason why each skipped model did not answer."""

    def order(self, ranked: Sequence[str], cooldowns: Mapping[str, Cooldown]) -> Iterator[tuple[str, float]]:
        """Yields the models that have an attempt left, in the order in which to try them.

        Each comes with the seconds until it may be called.
        """
        now, waits = time.monotonic(), {}
        for name in (name for name in ranked if name not in self._exhausted):
            cooldown = cooldowns[name]
            waits[name] = max(self._not_before.get(name, 0) - now, cooldown.seconds if cooldown.asked else 0)
            if cooldown.seconds:
                self._skip_reasons.setdefault(name, "asked for a pause" if cooldown.asked else "has just failed")
        for name in sorted(waits, key=lambda name: (waits[name], cooldowns[name].seconds > 0)):
            yield name, waits[name]

    def failed(self, name: str, result: AttemptResult) -> Cooldown | None:
        """Records a failed attempt, and returns the cooldown that other calls should observe for the model, if any."""
        assert result.outcome.error
        self._failures[name] = result.outcome.error
        if result.is_general:
            self.general_errors[name] = result.outcome.error.message
        self._skip_reasons[name] = (
            "asked for a pause" if result.retry_after else f"failed with {result.outcome.error.reason}"
        )
        if result.adjusted and self._adjusted[name] < _MOST_ADJUSTMENTS:
            self._adjusted[name] += 1
            self.adjustments[name] = result.adjusted
            return None
        self._attempts[name] += 1
        pauses = _RATE_LIMIT_PAUSES if result.rate_limited and not result.retry_after else _PAUSES
        if not result.transient or self._attempts[name] > len(pauses):
            self._exhausted.add(name)
        else:
            self._not_before[name] = time.monotonic() + pauses[self._attempts[name] - 1]
        if result.retry_after:
            return Cooldown(min(result.retry_after, _LONGEST_COOLDOWN_SECONDS), asked=True)
        return _DOWN if result.transient else None

    def refused(self, name: str, verdict: Verdict) -> Verdict:
        """Records that the guardian denied a model, and returns the first denial of this call."""
        self._exhausted.add(name)
        self._skip_reasons[name] = f"{_REFUSED} with {verdict.reason}"
        self._refusal = self._refusal or verdict
        return self._refusal

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    def is_over(self, ranked: Sequence[str]) -> bool:
        """Returns whether none of the models has an attempt left."""
        return self._exhausted.issuperset(ranked)

    def fallback_reason(self, ranked: Sequence[str], answered: str) -> str | None:
        """Explains why the models ranked above `answered` did not answer. Returns None if none was skipped."""
        above = [
            f"`{name}` {self._skip_reasons[name]}"
            for name in ranked[: ranked.index(answered)]
            if name in self._skip_reasons
        ]
        return f"{', '.join(above)}, so `{answered}` answered." if above else None

    def unavailable(self, ranked: Sequence[str], answered: str) -> str | None:
        """Returns the first model above `answered` that was skipped because of an outage, and not of its reply."""
        for name in ranked[: ranked.index(answered)]:
            failure, why = self._failures.get(name), self._skip_reasons.get(name, _REFUSED)
            if (failure.reason in OUTAGES) if failure else not why.startswith(_REFUSED):
                return name
        return None

    def failure(self, waiting: tuple[str, float] | None = None) -> Outcome:
        """Returns the call's failure, with the reason of the first model that failed and the message of every model.

        `waiting` names a model whose cooldown is too long to wait for, and the seconds that are left of it.
        """
        failures = list(self._failures.values())
        if waiting:
            message = f"The provider of `{waiting[0]}` asked for a pause, of which {waiting[1]:.0f} s are left."
            failures.append(Failure.of(Reason.MODEL_ERROR, message))
        return Outcome.failed(failures[0].reason, "\n".join(each.message for each in failures))
