"""People's answers to open questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hivelet.engine.core import Engine, failure
from hivelet.engine.hashing import digests_of, files_of
from hivelet.engine.runs import RunView, check_inputs, judge_run
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import Origin
from hivelet.guardian.verdicts import Need
from hivelet.link.commands import OpenQuestion
from hivelet.link.records import Outcome
from hivelet.resources.catalog import Catalog
from hivelet.store.questions import Question as Question
from hivelet.store.questions import Turn as Turn
from hivelet.values import check_json

_CLOSED = "There is no such open question. It was answered, it expired, or its run has ended."


def who_meets(need: Need) -> str:
    who = f"someone in {' or '.join(need.approval.groups)}" if need.approval.groups else "an approver"
    return who if need.approval.allow_requester else f"{who}, not the caller"


@dataclass(frozen=True)
class Open:
    question: Question
    unmet: dict[int, Need]

    def shown(self) -> OpenQuestion:
        question, waits = self.question, list(map(who_meets, self.unmet.values())) or ["its caller's answer"]
        own = question.model_dump(include={"id", "text", "expires"})
        return OpenQuestion(
            **own, run=question.asked.run, caller=question.asked.caller, waits_for=waits, words=not question.needs
        )


class Approvals:
    """One namespace's. Whether a person may approve at all is the gateway's to check."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self._engine = engine
        self._catalog = catalog
        self._store = engine.questions

    async def find(self, id: str) -> Open | None:
        if found := await self._store.get(self._catalog.tenant, id):
            question, met = found
            return Open(question, {index: need for index, need in enumerate(question.needs) if index not in met})
        return None

    async def get(self, id: str) -> Open:
        if found := await self.find(id):
            return found
        raise HiveletError(Reason.NOT_FOUND, _CLOSED)

    async def open(self) -> list[Open]:
        return [found for id in await self._store.open(self._catalog.tenant) if (found := await self.find(id))]

    async def answer(self, id: str, person: Origin, *, yes: bool, owner: bool = False) -> list[Need]:
        """Returns the needs that are still unmet. The `owner` of a laptop meets every need."""
        found = await self.get(id)
        asked = found.question.asked
        if not found.question.needs:
            raise HiveletError(Reason.INVALID_INPUT, "This question takes words, not a yes. Use `hivelet answer`.")
        needs = found.unmet if yes else dict(enumerate(found.question.needs))
        refusals = {index: None if owner else need.refuses(person, asked.caller) for index, need in needs.items()}
        met = [index for index, refusal in refusals.items() if refusal is None]
        if not met and (yes or person.name != asked.caller):
            asked.later(outcome="deny", action="approve", reason=Reason.DENIED, by=[person.name]).log()
            raise HiveletError(Reason.DENIED, " ".join(filter(None, refusals.values())))
        tenant, record = self._catalog.tenant, asked.later(outcome="approve", by=[person.name])
        refusal = await self._overruled(found.question) if yes else Outcome.failed(Reason.DENIED, "A person said no.")
        if refusal:
            record = record.later(outcome="deny" if yes else "refuse", reason=Reason.DENIED)
            taken = await self._store.refuse(tenant, id, refusal, record)
        else:
            taken = await self._store.approve(tenant, id, met, record)
        if not taken:
            raise HiveletError(Reason.NOT_FOUND, _CLOSED)
        return [] if refusal else [need for index, need in found.unmet.items() if index not in met]

    async def reply(
        self, question: Question, answer: dict[str, Any], files: Mapping[str, bytes], message: str = ""
    ) -> None:
        """For a question in words. That it comes from the run's caller is the gateway's to check."""
        if question.needs:
            raise HiveletError(Reason.INVALID_INPUT, "This question takes a yes or a no. Use `hivelet approve`.")
        check_inputs({path: len(content) for path, content in files.items()})
        answer = check_json(answer, "The answer", Reason.INVALID_INPUT)
        described, message = await files_of(files), message or f"{question.id}-answer"
        turn = Turn(
            question=question.id, text=question.text, message=message, answer=answer, files=digests_of(described)
        )
        if files:
            await self._engine.files.add(self._catalog.tenant, question.asked.run, files.values())
        if not await self._store.reply(self._catalog.tenant, turn, described):
            raise HiveletError(Reason.NOT_FOUND, _CLOSED)

    async def resume(self, view: RunView, id: str, text: str | None) -> None:
        """For a caller whose request may be repeated. It answers only words, and only the question that was seen."""
        question = next((each for each in view.questions if each.id == id and not each.needs), None)
        if question and text is not None:
            await self.reply(question, {"text": text}, {})
        elif text is not None and any(
            turn.question == id and turn.answer != {"text": text} for turn in await self.turns(view.id)
        ):
            raise HiveletError(Reason.INVALID_INPUT, "That question has had another answer, and the run has gone on.")

    async def turns(self, run: str) -> list[Turn]:
        return await self._store.turns(self._catalog.tenant, run)

    async def _overruled(self, question: Question) -> Outcome | None:
        """A task's effect is judged again when it goes on. A whole run has no such moment, so that is done here."""
        if question.asked.action != "run":
            return None
        tasks, tenant, asked, run = self._engine.tasks, self._catalog.tenant, question.asked, question.asked.run
        origin = (await tasks.brief(tenant, run)).origin
        job = await tasks.job(tenant, run)
        _, verdict = await judge_run(self._engine, self._catalog, run, question.target, job, origin, asked.tainted)
        return failure(verdict) if verdict.outcome == "deny" else None
