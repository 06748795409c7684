"""Writes audit records to the process's output, where a log collector finds them."""

from typing import Protocol

from hivelet.base import metrics
from hivelet.base.process import AUDIT


class Decision(Protocol):
    """Describes the part of an audit record that logging needs."""

    @property
    def action(self) -> str: ...

    @property
    def outcome(self) -> str: ...

    def line(self) -> str: ...


def log_decision(record: Decision, line: str = "") -> None:
    """Counts a decision and logs it. Pass `line` if the record has been serialised already."""
    metrics.DECISIONS.labels(record.action, record.outcome).inc()
    AUDIT.info(line or record.line())
