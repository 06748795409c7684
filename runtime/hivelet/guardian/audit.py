"""Defines the audit record of a decision, and the hash chain over a namespace's records."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from hivelet.base.values import quick_digest
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict

AuditOutcome = Literal["allow", "deny", "ask", "approve", "refuse", "expire"]
GENESIS = "0" * 64


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class AuditRecord(BaseModel, frozen=True):
    """Records one decision. It has only a digest of the arguments and no message, since either may contain a secret."""

    time: str = Field(default_factory=_now)
    namespace: str
    run: str = ""
    task: str = ""
    caller: str
    agent: str = ""
    action: str
    subject: str = ""
    digest: str = ""
    tainted: bool = False
    outcome: AuditOutcome
    reason: str = ""
    rules: list[str] = []
    risk: float = 0
    question: str = ""
    by: list[str] = []
    """The people who answered the question."""

    @classmethod
    def of(cls, facts: Facts, verdict: Verdict, task: str = "") -> Self:
        return cls(
            namespace=facts.run.namespace,
            run=facts.run.id,
            task=task,
            caller=facts.caller.name,
            agent=facts.agent,
            action=facts.action,
            subject=facts.subject[:200],
            digest=quick_digest(facts.subject, facts.args, facts.text, facts.plan.tasks, facts.object),
            tainted=facts.run.tainted,
            outcome=verdict.outcome,
            reason=verdict.reason,
            rules=list(verdict.rules),
            risk=verdict.risk,
        )

    def later(self, **changes: object) -> Self:
        """Returns a copy with the current time and the given changes."""
        return self.model_copy(update={"time": _now(), **changes})

    def line(self) -> str:
        """Returns the record as one line of JSON."""
        # The line is ASCII, so that the sealed bytes survive any editor or pipe.
        return json.dumps(self.model_dump())


class Seal(BaseModel):
    """Holds the claims of a signed token that covers a range of consecutive records."""

    namespace: str
    tenant: str
    first: int
    """The number of the first record, counted from 1."""
    last: int
    """The number of the last record."""
    previous: str
    hash: str


def chained(previous: str, lines: Iterable[str]) -> str:
    """Returns the hash that results from appending the lines to a chain whose hash is `previous`."""
    for line in lines:
        previous = hashlib.sha256(f"{previous}\n{line}".encode()).hexdigest()
    return previous


def seal_problem(seal: Seal, before: Seal | None, lines: Sequence[str]) -> str | None:
    """Returns what is wrong with the records under a seal or with the seal's place in the chain, if anything is."""
    if before and (seal.tenant, seal.first, seal.previous) != (before.tenant, before.last + 1, before.hash):
        return f"Record {before.last} is followed by record {seal.first}. Records were removed or reordered."
    if len(lines) != seal.last - seal.first + 1 or chained(seal.previous, lines) != seal.hash:
        return f"Records {seal.first} to {seal.last} do not match their seal. One was changed, added or removed."
    return None
