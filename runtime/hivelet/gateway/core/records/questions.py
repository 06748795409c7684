"""Defines the questions that a run waits on: requests for approval, and questions for its caller."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from hivelet.base.values import digest
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import Facts
from hivelet.guardian.questions import approval_text
from hivelet.guardian.verdicts import ApprovalRequirement, Verdict
from hivelet.protocol.api import DecidedQuestion
from hivelet.protocol.base import Record


def subject_of(facts: Facts, verdict: Verdict) -> str:
    """Returns a digest of what an approval covers: the exact action, and the rules that required the approval."""
    required = [(each.rule, each.approval.groups, each.approval.allow_requester) for each in verdict.needs]
    return digest(facts.action, facts.subject, facts.args, facts.text, facts.plan.tasks, required)


class Question(Record):
    id: str
    target: str
    """The Agent or Swarm that the run was sent to."""
    subject: str
    text: str
    needs: list[ApprovalRequirement]
    """The approvals that are required. If there are none, the run's caller is to answer with text."""
    expires: datetime
    asked: AuditRecord
    """The audit record of the action that is asked about."""

    @classmethod
    def of(cls, facts: Facts, verdict: Verdict, task: str, key: str = "", fence: int = 0) -> Self:
        """Returns the request for the approvals that a verdict requires."""
        subject = subject_of(facts, verdict)
        id = digest(facts.run.namespace, task, key, fence, subject)[:16]
        seconds = min(each.approval.expires_seconds for each in verdict.needs)
        return cls(
            id=id,
            target=[*facts.caller.chain, facts.agent][0].partition("/")[0],
            subject=subject,
            text=approval_text(facts, verdict),
            needs=list(verdict.needs),
            expires=datetime.now(UTC) + timedelta(seconds=seconds),
            asked=AuditRecord.of(facts, verdict, task).later(question=id),
        )

    @classmethod
    def for_text_answer(cls, asked: AuditRecord, target: str, key: str, text: str, seconds: float) -> Self:
        """Returns a question that the run's caller answers with text."""
        id = digest(asked.namespace, asked.task, key)[:16]
        expires = datetime.now(UTC) + timedelta(seconds=seconds)
        return cls(id=id, target=target, subject=id, text=text, needs=[], expires=expires, asked=asked)

    def decided(self, record: AuditRecord, reason: str = "") -> DecidedQuestion:
        """Returns what the run shows once `record` has approved the request, denied it, or let it expire."""
        return DecidedQuestion(
            id=self.id,
            task=self.asked.task,
            text=self.text,
            outcome={"approve": "approved", "expire": "expired"}.get(record.outcome, "denied"),
            by=record.by[0] if record.outcome in ("approve", "refuse") else "",
            reason=reason,
            time=record.time,
        )

    def argument(self) -> dict[str, object]:
        """Returns the question in the form that the Lua function `open_request` takes."""
        return {
            "id": self.id,
            "body": self.model_dump_json(),
            "subject": self.subject,
            "needs": len(self.needs),
            "ms": int((self.expires - datetime.now(UTC)).total_seconds() * 1000),
            "notify": any(each.approval.notify for each in self.needs),
        }


class AnsweredQuestion(Record):
    question: str
    text: str
    message: str
    """The id of the message that answered the question."""
    answer: dict[str, Any]
    files: dict[str, str] | None = None
    """The digest of each file that came with the answer. Storage format 1 did not record them."""

    def is_repeated_by(self, question: str, answer: dict[str, Any], files: dict[str, str]) -> bool:
        return self.answer == answer and question in ("", self.question) and self.files in (None, files)
