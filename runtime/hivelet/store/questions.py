"""Actions that wait for a yes, and tasks that wait for their caller's answer."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import Facts
from hivelet.guardian.questions import wording
from hivelet.guardian.verdicts import Need, Verdict
from hivelet.link.records import File, Outcome, Record
from hivelet.pacing import give_way
from hivelet.store.connection import Database, pairs
from hivelet.values import digest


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
    needs: list[Need]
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


class Turn(Record):
    question: str
    text: str
    message: str
    """The id of the message that answered it."""
    answer: dict[str, Any]
    files: dict[str, str] | None = None
    """The digest of each file that came with the answer. Format 1 did not record them."""

    def is_repeated_by(self, question: str, answer: dict[str, Any], files: dict[str, str]) -> bool:
        return self.answer == answer and question in ("", self.question) and self.files in (None, files)


class QuestionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, tenant: str, id: str) -> tuple[Question, dict[int, str]] | None:
        """With who has met which of its needs."""
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"question:{id}"))
        fields = pairs([part for pair in stored.items() for part in pair])
        met = {int(name[4:]): by.decode() for name, by in fields.items() if name.startswith("yes:")}
        return (Question.model_validate_json(fields["body"]), met) if fields else None

    async def open(self, tenant: str) -> list[str]:
        """The next to expire comes first."""
        return [id.decode() for id in await self._database.redis.zrange(self._database.key(tenant, "questions"), 0, -1)]

    async def approve(self, tenant: str, id: str, met: Sequence[int], audit: AuditRecord) -> bool:
        return bool(await self._database.run("reply", tenant, id=id, met=met, by=audit.by[0], audit=audit))

    async def refuse(self, tenant: str, id: str, outcome: Outcome, audit: AuditRecord | None) -> bool:
        return bool(await self._database.run("reply", tenant, id=id, outcome=outcome.model_dump_json(), audit=audit))

    async def reply(self, tenant: str, turn: Turn, files: Mapping[str, File]) -> bool:
        outcome = Outcome(value=turn.answer, files=files).model_dump_json()
        return bool(
            await self._database.run("reply", tenant, id=turn.question, outcome=outcome, turn=turn.model_dump_json())
        )

    async def turns(self, tenant: str, run: str) -> list[Turn]:
        stored = await self._database.redis.lrange(self._database.key(tenant, f"turns:{run}"), 0, -1)
        turns = []
        for turn in stored:
            await give_way()
            turns.append(Turn.model_validate_json(turn))
        return turns

    async def claim_notices(self, tenant: str, seconds: float) -> list[str]:
        return [id.decode() for id in await self._database.run("notices", tenant, index="notices", ms=seconds * 1000)]

    async def noticed(self, tenant: str, id: str) -> None:
        await self._database.write(tenant, "ZREM", ["notices"], id)
