"""Stores the questions of actions that wait for an approval, and of tasks that wait for their caller's answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from hivelet.base.pacing import yield_if_slow
from hivelet.gateway.core.records.questions import AnsweredQuestion, Question
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import run_effect
from hivelet.gateway.storage.database import Database, pairs
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.api import DecidedQuestion
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Effect


class QuestionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, tenant: str, id: str) -> tuple[Question, dict[int, str]] | None:
        """Returns an open question, and who has approved each of its requirements so far, by index."""
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"question:{id}"))
        fields = pairs([part for pair in stored.items() for part in pair])
        met = {int(name[4:]): by.decode() for name, by in fields.items() if name.startswith("yes:")}
        return (Question.model_validate_json(fields["body"]), met) if fields else None

    async def open(self, tenant: str) -> list[str]:
        """Returns the ids of the open questions, starting with the next to expire."""
        return [id.decode() for id in await self._database.redis.zrange(self._database.key(tenant, "questions"), 0, -1)]

    async def _answer(self, tenant: str, question: Question, audit: AuditRecord, reason: str, **answer: Any) -> bool:
        script, decision = Script("core/lua/questions/answer.lua"), question.decided(audit, reason).model_dump_json()
        return bool(await self._database.run(script, tenant, id=question.id, decision=decision, audit=audit, **answer))

    async def approve(self, tenant: str, question: Question, met: Sequence[int], audit: AuditRecord) -> bool:
        """Records an approval of the requirements whose indexes are `met`.

        It returns False if the question is closed.
        """
        return await self._answer(tenant, question, audit, "", met=met, by=audit.by[0])

    async def refuse(
        self, tenant: str, question: Question, outcome: Outcome, audit: AuditRecord, reason: str = ""
    ) -> bool:
        """Closes a request for approval, and makes `outcome` the answer of the action that waited for it."""
        return await self._answer(tenant, question, audit, reason, outcome=outcome.model_dump_json())

    async def give_up(self, tenant: str, id: str, outcome: Outcome) -> None:
        """Closes a question that has got no text answer."""
        script = Script("core/lua/questions/answer.lua")
        await self._database.run(script, tenant, id=id, outcome=outcome.model_dump_json())

    async def decided(self, tenant: str, run: str) -> list[DecidedQuestion]:
        stored = await self._database.redis.lrange(self._database.key(tenant, f"decided:{run}"), 0, -1)
        return list(map(DecidedQuestion.model_validate_json, stored))

    async def reply(self, tenant: str, turn: AnsweredQuestion, files: Mapping[str, File]) -> bool:
        outcome = Outcome(value=turn.answer, files=files).model_dump_json()
        return bool(
            await self._database.run(
                Script("core/lua/questions/answer.lua"),
                tenant,
                id=turn.question,
                outcome=outcome,
                turn=turn.model_dump_json(),
            )
        )

    async def turns(self, tenant: str, run: str) -> list[AnsweredQuestion]:
        """Returns the questions that a run's caller has answered with text, oldest first."""
        stored = await self._database.redis.lrange(self._database.key(tenant, f"turns:{run}"), 0, -1)
        turns = []
        for turn in stored:
            await yield_if_slow()
            turns.append(AnsweredQuestion.model_validate_json(turn))
        return turns

    async def claim_webhooks(self, tenant: str, seconds: float) -> list[str]:
        return [
            id.decode()
            for id in await self._database.run(
                Script("core/lua/claim_due.lua"), tenant, index="notices", ms=seconds * 1000
            )
        ]

    async def webhook_sent(self, tenant: str, id: str) -> None:
        await self._database.write(tenant, "ZREM", ["notices"], id)

    async def ask(self, worker: WorkerInfo, effect: Effect, question: Question) -> None:
        await run_effect(
            self._database,
            Script("core/lua/questions/open.lua"),
            worker,
            effect,
            question=question.argument(),
            audit=question.asked if question.needs else None,
        )
