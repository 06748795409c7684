"""Lists the open questions of a namespace, and applies the approvals and answers that people give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hivelet import limits
from hivelet.base.audit_log import log_decision
from hivelet.base.values import check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.facts import failure
from hivelet.gateway.core.files import digests_of, files_of
from hivelet.gateway.core.records.questions import AnsweredQuestion, Question
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.gateway.core.submissions import check_inputs
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.verdicts import ApprovalRequirement
from hivelet.protocol.api import DecidedQuestion, OpenQuestion
from hivelet.protocol.journal import Outcome
from hivelet.resources.catalog import Catalog

_CLOSED = "There is no such open question. It was answered, it expired, or its run has ended."


def describe_approvers(requirement: ApprovalRequirement) -> str:
    """Describes who may give the approval that a rule requires, for example "someone in finance"."""
    who = f"someone in {' or '.join(requirement.approval.groups)}" if requirement.approval.groups else "an approver"
    return who if requirement.approval.allow_requester else f"{who}, not the caller"


@dataclass(frozen=True)
class PendingQuestion:
    """Holds an open question, together with the approvals that it still needs."""

    question: Question
    unmet: dict[int, ApprovalRequirement]
    """The requirements that no approval has met yet, by their index in `question.needs`."""

    def met_by(self, person: CallerInfo, *, yes: bool, owner: bool) -> dict[int, str | None]:
        """Returns, for each requirement that an answer concerns, why it does not count, or None if it does."""
        requirements = self.unmet if yes else dict(enumerate(self.question.needs))
        caller = self.question.asked.caller
        return {index: None if owner else each.refuses(person, caller) for index, each in requirements.items()}

    async def shown_to(self, principal: Principal) -> OpenQuestion:
        """Returns the question with what this person may do about it."""
        question, caller = self.question, principal.caller
        if not question.needs:
            may_answer, may_deny = await principal.is_caller(question.asked.caller, question.target), False
        else:
            is_approver = await principal.may(question.target, "approve")
            may_answer, may_deny = (
                is_approver and None in self.met_by(caller.origin, yes=yes, owner=caller.owner).values()
                for yes in (True, False)
            )
            may_deny |= is_approver and caller.origin.name == question.asked.caller
        return self.to_api().model_copy(update={"may_answer": may_answer, "may_deny": may_deny})

    def to_api(self) -> OpenQuestion:
        """Returns the question in the form that the HTTP API sends to clients."""
        question, waits_for = (
            self.question,
            list(map(describe_approvers, self.unmet.values())) or ["its caller's answer"],
        )
        fields = question.model_dump(include={"id", "text", "expires"})
        return OpenQuestion(
            **fields,
            run=question.asked.run,
            caller=question.asked.caller,
            waits_for=waits_for,
            words=not question.needs,
        )


class Approvals:
    """Reads and answers the open questions of one namespace.

    The route that calls this must first check that the person may approve at all.
    """

    def __init__(self, store: QuestionStore, files: FileStore, runs_in: PerNamespace[Runs], catalog: Catalog) -> None:
        self._store = store
        self._files = files
        self._runs_in = runs_in
        self._catalog = catalog

    async def find(self, id: str) -> PendingQuestion | None:
        """Returns an open question, or None if no open question has this id."""
        if found := await self._store.get(self._catalog.tenant, id):
            question, met = found
            return PendingQuestion(
                question, {index: requirement for index, requirement in enumerate(question.needs) if index not in met}
            )
        return None

    async def get(self, id: str) -> PendingQuestion:
        """Returns an open question. Raises `NotFound` if no open question has this id."""
        if found := await self.find(id):
            return found
        raise HiveletError(Reason.NOT_FOUND, _CLOSED)

    async def open(self) -> list[PendingQuestion]:
        """Returns all of the namespace's open questions."""
        return [found for id in await self._store.open(self._catalog.tenant) if (found := await self.find(id))]

    async def answer(
        self, id: str, person: CallerInfo, *, yes: bool, owner: bool = False, reason: str = ""
    ) -> list[ApprovalRequirement]:
        """Records a person's approval or refusal, and returns the requirements that are still unmet.

        `owner` marks the owner of a local gateway, whose approval meets every requirement. `reason` says why the
        person refuses.
        """
        if len(reason := reason.strip()) > limits.REASON_CHARACTERS:
            raise HiveletError(Reason.TOO_LARGE, f"A reason may have {limits.REASON_CHARACTERS:,} characters.")
        found = await self.get(id)
        original = found.question.asked
        if not found.question.needs:
            raise HiveletError(
                Reason.INVALID_INPUT, "This request needs a text answer, not an approval. Use `hivelet answer ID TEXT`."
            )
        refusals = found.met_by(person, yes=yes, owner=owner)
        met = [index for index, refusal in refusals.items() if refusal is None]
        if not met and (yes or person.name != original.caller):
            log_decision(original.later(outcome="deny", action="approve", reason=Reason.DENIED, by=[person.name]))
            raise HiveletError(Reason.DENIED, " ".join(filter(None, refusals.values())))
        tenant, record = self._catalog.tenant, original.later(outcome="approve", by=[person.name])
        said = f"A person said no: {reason}" if reason else "A person said no."
        refusal = await self._denial_on_recheck(found.question) if yes else Outcome.failed(Reason.DENIED, said)
        if refusal:
            record = record.later(outcome="deny" if yes else "refuse", reason=Reason.DENIED)
            accepted = await self._store.refuse(tenant, found.question, refusal, record, "" if yes else reason)
        else:
            accepted = await self._store.approve(tenant, found.question, met, record)
        if not accepted:
            raise HiveletError(Reason.NOT_FOUND, _CLOSED)
        return [] if refusal else [requirement for index, requirement in found.unmet.items() if index not in met]

    async def reply(
        self, question: Question, answer: dict[str, Any], files: Mapping[str, bytes], message: str = ""
    ) -> None:
        """Stores the answer to a question that asks for text, with any files that came with it.

        The route that calls this must first check that the answer comes from the run's caller.
        """
        if question.needs:
            raise HiveletError(
                Reason.INVALID_INPUT, "This request needs an approval, not a text answer. Use `hivelet approve ID`."
            )
        check_inputs({path: len(content) for path, content in files.items()})
        answer = check_json(answer, "The answer", Reason.INVALID_INPUT)
        described, message = await files_of(files), message or f"{question.id}-answer"
        turn = AnsweredQuestion(
            question=question.id, text=question.text, message=message, answer=answer, files=digests_of(described)
        )
        if files:
            await self._files.add(self._catalog.tenant, question.asked.run, files.values())
        if not await self._store.reply(self._catalog.tenant, turn, described):
            raise HiveletError(Reason.NOT_FOUND, _CLOSED)

    async def resume(self, view: RunView, id: str, text: str | None) -> None:
        """Answers a text question on behalf of a client that may send the same request twice.

        It answers only the question `id` that the client saw, and never gives an approval. Repeating an answer does
        nothing, but a different answer to the same question is an error.
        """
        question = next((each for each in view.questions if each.id == id and not each.needs), None)
        if question and text is not None:
            await self.reply(question, {"text": text}, {})
        elif text is not None and any(
            turn.question == id and turn.answer != {"text": text} for turn in await self.turns(view.id)
        ):
            raise HiveletError(Reason.INVALID_INPUT, "That question has had another answer, and the run has gone on.")

    async def decided(self, run: str) -> list[DecidedQuestion]:
        """Returns the run's requests for approval that have been approved or denied, or have expired."""
        return await self._store.decided(self._catalog.tenant, run)

    async def turns(self, run: str) -> list[AnsweredQuestion]:
        """Returns the questions that a run's tasks have asked its caller, with their answers."""
        return await self._store.turns(self._catalog.tenant, run)

    async def _denial_on_recheck(self, question: Question) -> Outcome | None:
        """Checks a run that waits for approval against the current rules, and returns their denial, if any.

        A task's effect is checked again when the task continues. The start of a run has no such second check, so it is
        made here.
        """
        if question.asked.action != "run":
            return None
        verdict = await self._runs_in(self._catalog).judge_again(question)
        return failure(verdict) if verdict.outcome == "deny" else None
