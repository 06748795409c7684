"""People's answers to open questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hivelet.base.audit_log import log_decision
from hivelet.base.values import check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.files import digests_of, files_of
from hivelet.gateway.core.records.questions import AnsweredQuestion as Turn
from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs, check_inputs
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.verdicts import ApprovalRequirement
from hivelet.protocol.api import OpenQuestion
from hivelet.protocol.journal import Outcome
from hivelet.resources.catalog import Catalog

_CLOSED = "There is no such open question. It was answered, it expired, or its run has ended."


def who_meets(need: ApprovalRequirement) -> str:
    who = f"someone in {' or '.join(need.approval.groups)}" if need.approval.groups else "an approver"
    return who if need.approval.allow_requester else f"{who}, not the caller"


@dataclass(frozen=True)
class PendingQuestion:
    question: Question
    unmet: dict[int, ApprovalRequirement]

    def shown(self) -> OpenQuestion:
        question, waits = self.question, list(map(who_meets, self.unmet.values())) or ["its caller's answer"]
        own = question.model_dump(include={"id", "text", "expires"})
        return OpenQuestion(
            **own, run=question.asked.run, caller=question.asked.caller, waits_for=waits, words=not question.needs
        )


class Approvals:
    """One namespace's. Whether a person may approve at all is the gateway's to check."""

    def __init__(self, store: QuestionStore, files: FileStore, runs_in: PerNamespace[Runs], catalog: Catalog) -> None:
        self._store = store
        self._files = files
        self._runs_in = runs_in
        self._catalog = catalog

    async def find(self, id: str) -> PendingQuestion | None:
        if found := await self._store.get(self._catalog.tenant, id):
            question, met = found
            return PendingQuestion(
                question, {index: need for index, need in enumerate(question.needs) if index not in met}
            )
        return None

    async def get(self, id: str) -> PendingQuestion:
        if found := await self.find(id):
            return found
        raise HiveletError(Reason.NOT_FOUND, _CLOSED)

    async def open(self) -> list[PendingQuestion]:
        return [found for id in await self._store.open(self._catalog.tenant) if (found := await self.find(id))]

    async def answer(self, id: str, person: CallerInfo, *, yes: bool, owner: bool = False) -> list[ApprovalRequirement]:
        """Returns the needs that are still unmet. The `owner` of a laptop meets every need."""
        found = await self.get(id)
        asked = found.question.asked
        if not found.question.needs:
            raise HiveletError(Reason.INVALID_INPUT, "This question takes words, not a yes. Use `hivelet answer`.")
        needs = found.unmet if yes else dict(enumerate(found.question.needs))
        refusals = {index: None if owner else need.refuses(person, asked.caller) for index, need in needs.items()}
        met = [index for index, refusal in refusals.items() if refusal is None]
        if not met and (yes or person.name != asked.caller):
            log_decision(asked.later(outcome="deny", action="approve", reason=Reason.DENIED, by=[person.name]))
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
            await self._files.add(self._catalog.tenant, question.asked.run, files.values())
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
        verdict = await self._runs_in(self._catalog).judge_again(question)
        return failure(verdict) if verdict.outcome == "deny" else None
