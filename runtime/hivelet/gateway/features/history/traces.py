"""Reads a task's trace, which has the times of its steps, its tool calls, and its attempts at model calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from hivelet.base.pacing import yield_if_slow
from hivelet.gateway.core.records.traces import AttemptEnd, AttemptStart, CallSummary
from hivelet.gateway.features.history.spend import usage_of
from hivelet.protocol.history import ModelAttempt


class TracedEnd(NamedTuple):
    time: float
    failed: bool
    seconds: float | None


class RecordedAttempt(NamedTuple):
    start: AttemptStart
    shown: ModelAttempt


def _attempt(begun: bytes, used: bytes | None) -> RecordedAttempt:
    started, stored = begun.split(b" ", 1)
    ended, tokens, nanos, confirmed, ending = (used or b"0 0 0 1 {}").split(b" ", 4)
    start, end = AttemptStart.model_validate_json(stored), AttemptEnd.model_validate_json(ending)
    shown = ModelAttempt(
        model=start.model,
        started=int(started) / 1e6,
        seconds=(int(ended) - int(started)) / 1e6 if used else None,
        usage=usage_of(int(tokens), int(nanos)),
        written=end.written,
        is_confirmed=confirmed == b"1",
        error=end.error,
        notes=start.notes,
    )
    return RecordedAttempt(start, shown)


@dataclass
class TaskTrace:
    """Holds a trace's entries by their journal keys."""

    calls: dict[str, tuple[float, CallSummary]] = field(default_factory=dict)
    """Each tool call's start, and its summary."""
    starts: dict[str, float] = field(default_factory=dict)
    """When each of the other effects was requested."""
    ends: dict[str, TracedEnd] = field(default_factory=dict)
    attempts: defaultdict[str, list[RecordedAttempt]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    async def stored(cls, fields: Mapping[bytes, bytes]) -> Self:
        trace = cls()
        for name, value in fields.items():
            kind, _, key = name.decode().partition(" ")
            if kind == "call":
                started, summary = value.split(b" ", 1)
                trace.calls[key] = (int(started) / 1e6, CallSummary.model_validate_json(summary))
            elif kind == "at":
                trace.starts[key] = int(value) / 1e6
            elif kind == "end":
                ended, failed, seconds = value.split(b" ")
                trace.ends[key] = TracedEnd(int(ended) / 1e6, failed == b"1", float(seconds) if seconds else None)
            elif kind == "try":
                attempt = _attempt(value, fields.get(f"used {key}".encode()))
                trace.attempts[attempt.start.key].append(attempt)
            await yield_if_slow()
        for attempts in trace.attempts.values():
            attempts.sort(key=lambda each: each.shown.started)
        return trace

    def timing(self, key: str) -> tuple[float | None, float | None]:
        """Returns when the step at a key started, and how long it took, as far as those are known."""
        end, attempts = self.ends.get(key), [each.shown for each in self.attempts.get(key, ())]
        if call := self.calls.get(key):
            return call[0], max(end.time - call[0], 0) if end and call[1].is_tool else None
        if end and end.seconds is not None:
            return end.time - end.seconds, end.seconds
        if attempts:
            first, last = attempts[0], attempts[-1]
            return first.started, None if last.seconds is None else last.started + last.seconds - first.started
        return self.starts.get(key), None
