"""The questions that a run waits on: requests for approval, and questions for its caller."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from hivelet.base.values import digest
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import Facts
from hivelet.guardian.questions import wording
from hivelet.guardian.verdicts import ApprovalRequirement, Verdict
from hivelet.protocol.base import Record


def subject_of(facts: Facts, verdict: Verdict) -> str:
    """All that a yes covers: the exact action, under the rules that asked."""
    needs = [(need.rule, need.approval.groups, need.approval.allow_requester) for need in verdict.needs]
    return digest(facts.action, facts.subject, facts.args, facts.text, facts.plan.tasks, needs)


class Question(Record):
    id: str
    target: str
    """The Agent or Swarm that the run was sent to."""
    subject: str
    text: str
    needs: list[ApprovalRequirement]
    """With none, it is a question in words, for the run's caller."""
    expires: datetime
    asked: AuditRecord

    @classmethod
    def of(cls, facts: Facts, verdict: Verdict, task: str, key: str = "", fence: int = 0) -> Self:
        subject = subject_of(facts, verdict)
        id = digest(facts.run.namespace, task, key, fence, subject)[:16]
        seconds = min(need.approval.expires_seconds for need in verdict.needs)
        return cls(
            id=id,
            target=[*facts.caller.chain, facts.agent][0].partition("/")[0],
            subject=subject,
            text=wording(facts, verdict),
            needs=list(verdict.needs),
            expires=datetime.now(UTC) + timedelta(seconds=seconds),
            asked=AuditRecord.of(facts, verdict, task).later(question=id),
        )

    @classmethod
    def in_words(cls, asked: AuditRecord, target: str, key: str, text: str, seconds: float) -> Self:
        id = digest(asked.namespace, asked.task, key)[:16]
        expires = datetime.now(UTC) + timedelta(seconds=seconds)
        return cls(id=id, target=target, subject=id, text=text, needs=[], expires=expires, asked=asked)

    def argument(self) -> dict[str, object]:
        return {
            "id": self.id,
            "body": self.model_dump_json(),
            "subject": self.subject,
            "needs": len(self.needs),
            "ms": int((self.expires - datetime.now(UTC)).total_seconds() * 1000),
            "notify": any(need.approval.notify for need in self.needs),
        }


class AnsweredQuestion(Record):
    question: str
    text: str
    message: str
    """The id of the message that answered it."""
    answer: dict[str, Any]
    files: dict[str, str] | None = None
    """The digest of each file that came with the answer. Format 1 did not record them."""

    def is_repeated_by(self, question: str, answer: dict[str, Any], files: dict[str, str]) -> bool:
        return self.answer == answer and question in ("", self.question) and self.files in (None, files)
