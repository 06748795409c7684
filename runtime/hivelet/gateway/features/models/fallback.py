"""Which of a call's models is tried next, and when."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hivelet.errors import Reason
from hivelet.gateway.features.models.ports import Adjustments, AttemptResult
from hivelet.gateway.features.models.store import Cooldown
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Failure, Outcome

LONGEST_WAIT_SECONDS = 60
_LONGEST_REST_SECONDS = 3_600
_DOWN = Cooldown(30, asked=False)
_PAUSES = (0.5, 2.0)
_RATE_LIMIT_PAUSES = (2.0, 8.0, 20.0, 30.0)
"""For a provider that names no delay. Most limits count by the minute."""
_MOST_ADJUSTMENTS = 16


@dataclass
class FallbackState:
    """One call's tries so far."""

    _tries: Counter[str] = field(default_factory=Counter)
    _adjusted: Counter[str] = field(default_factory=Counter)
    adjustments: defaultdict[str, Adjustments] = field(default_factory=lambda: defaultdict(Adjustments))
    _not_before: dict[str, float] = field(default_factory=dict)
    _failures: dict[str, Failure] = field(default_factory=dict)
    _spent: set[str] = field(default_factory=set)
    _refusal: Verdict | None = None
    _passed: dict[str, str] = field(default_factory=dict)
    """Why each model that was passed over did not answer."""

    def order(self, ranked: Sequence[str], rests: Mapping[str, Cooldown]) -> Iterator[tuple[str, float]]:
        """Those that have a try left, each with the seconds until it may be called, the first to try first."""
        now, waits = time.monotonic(), {}
        for name in (name for name in ranked if name not in self._spent):
            rest = rests[name]
            waits[name] = max(self._not_before.get(name, 0) - now, rest.seconds if rest.asked else 0)
            if rest.seconds:
                self._passed.setdefault(name, "asked for a pause" if rest.asked else "has just failed")
        for name in sorted(waits, key=lambda name: (waits[name], rests[name].seconds > 0)):
            yield name, waits[name]

    def failed(self, name: str, tried: AttemptResult) -> Cooldown | None:
        """Gives the rest that other calls should leave the model."""
        assert tried.outcome.error
        self._failures[name] = tried.outcome.error
        self._passed[name] = "asked for a pause" if tried.retry_after else f"failed with {tried.outcome.error.reason}"
        if tried.adjusted and self._adjusted[name] < _MOST_ADJUSTMENTS:
            self._adjusted[name] += 1
            self.adjustments[name] = tried.adjusted
            return None
        self._tries[name] += 1
        pauses = _RATE_LIMIT_PAUSES if tried.rate_limited and not tried.retry_after else _PAUSES
        if not tried.transient or self._tries[name] > len(pauses):
            self._spent.add(name)
        else:
            self._not_before[name] = time.monotonic() + pauses[self._tries[name] - 1]
        if tried.retry_after:
            return Cooldown(min(tried.retry_after, _LONGEST_REST_SECONDS), asked=True)
        return _DOWN if tried.transient else None

    def refused(self, name: str, verdict: Verdict) -> Verdict:
        """Gives the call's first refusal."""
        self._spent.add(name)
        self._passed[name] = f"was refused with {verdict.reason}"
        self._refusal = self._refusal or verdict
        return self._refusal

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    def is_over(self, ranked: Sequence[str]) -> bool:
        return self._spent.issuperset(ranked)

    def fallback_reason(self, ranked: Sequence[str], answered: str) -> str | None:
        above = [f"`{name}` {self._passed[name]}" for name in ranked[: ranked.index(answered)] if name in self._passed]
        return f"{', '.join(above)}, so `{answered}` answered." if above else None

    def failure(self, waiting: tuple[str, float] | None = None) -> Outcome:
        """The first model's reason, and every model's message."""
        failures = list(self._failures.values())
        if waiting:
            message = f"The provider of `{waiting[0]}` asked for a pause, of which {waiting[1]:.0f} s are left."
            failures.append(Failure.of(Reason.MODEL_ERROR, message))
        return Outcome.failed(failures[0].reason, "\n".join(each.message for each in failures))
