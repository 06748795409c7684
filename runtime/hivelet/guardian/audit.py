"""A decision as a record, and the chain of hashes over a namespace's records."""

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
    """It holds a digest of the arguments and no message, since either may hold a secret."""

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
        return self.model_copy(update={"time": _now(), **changes})

    def line(self) -> str:
        # ASCII, so that the sealed bytes survive any editor or pipe.
        return json.dumps(self.model_dump())


class Seal(BaseModel):
    """The claims of a signed token that covers a stretch of records."""

    namespace: str
    tenant: str
    first: int
    last: int
    """The records' numbers, counted from 1."""
    previous: str
    hash: str


def chained(previous: str, lines: Iterable[str]) -> str:
    for line in lines:
        previous = hashlib.sha256(f"{previous}\n{line}".encode()).hexdigest()
    return previous


def fault(seal: Seal, before: Seal | None, lines: Sequence[str]) -> str | None:
    """What is wrong with the records under a seal, or with its place in the chain."""
    if before and (seal.tenant, seal.first, seal.previous) != (before.tenant, before.last + 1, before.hash):
        return f"Record {before.last} is followed by record {seal.first}. Records were removed or reordered."
    if len(lines) != seal.last - seal.first + 1 or chained(seal.previous, lines) != seal.hash:
        return f"Records {seal.first} to {seal.last} do not match their seal. One was changed, added or removed."
    return None
