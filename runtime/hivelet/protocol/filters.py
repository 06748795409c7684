"""Defines the filters of the list of runs and of the audit log. The command line and the console send the same."""

import json
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.base import Record
from hivelet.protocol.history import RunState

ShownOutcome = Literal["allow", "deny", "ask", "approve", "refuse", "expire", "cancel"]
_OUTCOMES: dict[str, tuple[str, ...]] = {"deny": ("deny", "refuse", "expire")}


class _CommonFilter(Record):
    q: str = Field("", max_length=1_000)
    """Words that must all occur, in any case. The start of a run's id counts as a word."""
    agent: str = Field("", max_length=256)
    caller: str = Field("", max_length=1_000)
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class RunFilter(_CommonFilter):
    """Selects runs. `agent` is any Agent or Swarm that took part, and `to` the one that a run was sent to."""

    to: str = Field("", max_length=256)
    id: str = Field("", max_length=256)
    state: RunState | None = None


def shown_outcome(record: AuditRecord) -> ShownOutcome:
    """Returns a record's outcome for people. The log stores a cancel as a refusal of the run."""
    return "cancel" if record.action == "cancel" and record.outcome == "refuse" else record.outcome


def shown_decision(record: AuditRecord) -> tuple[str, str]:
    """Returns the outcome and the action that a line of the command line gives for a record."""
    outcome = shown_outcome(record)
    return "deny" if outcome == "refuse" else outcome, "run" if outcome == "cancel" else record.action


class AuditFilter(_CommonFilter):
    """Selects audit records. The outcome `deny` covers whatever was not allowed: by a rule, a person or a deadline."""

    run: str = Field("", max_length=256)
    action: str = Field("", max_length=256)
    outcome: ShownOutcome | None = None

    @property
    def outcomes(self) -> tuple[str, ...]:
        return _OUTCOMES.get(self.outcome, (self.outcome,)) if self.outcome else ()

    def matches(self, record: AuditRecord) -> bool:
        time, names = datetime.fromisoformat(record.time), (record.agent, record.agent.partition("/")[0])
        parts = [record.caller, record.agent, record.action, record.subject, record.reason, *record.rules, *record.by]
        text = " ".join(parts).casefold()
        return (
            record.run.startswith(self.run)
            and self.agent in ("", *names, *([record.subject] if record.action == "call" else []))
            and self.caller in ("", record.caller)
            and self.action in ("", record.action)
            and (not self.outcome or shown_outcome(record) in self.outcomes)
            and (self.since or time) <= time <= (self.until or time)
            and all(word in text or record.run.startswith(word) for word in self.q.casefold().split())
        )

    def needles(self) -> tuple[list[list[str]], list[str]]:
        """Returns what the line of a matching record has: a text of each group, and in lower case each of the words."""
        stored = ["refuse"] if self.outcome == "cancel" else self.outcomes
        groups = [[json.dumps(each)[1:-1]] for each in (self.run, self.agent, self.caller, self.action) if each]
        groups += [[f'outcome": "{each}"' for each in stored]] if stored else []
        return groups, [json.dumps(word.lower())[1:-1] for word in self.q.split() if word.isascii()]
