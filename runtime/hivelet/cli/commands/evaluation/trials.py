"""Runs one case at a gateway, and grades the run."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hivelet.base.values import Json
from hivelet.cli.commands.runs.send import new_run
from hivelet.client import runs
from hivelet.client.remote import Remote, read
from hivelet.errors import HiveletError, Reason
from hivelet.evaluation.cases import TABLES, SavedCase
from hivelet.evaluation.grading import mistakes
from hivelet.evaluation.results import CaseResult
from hivelet.protocol.api import API_PATH, ApprovalAnswer, CancelRequest, OpenQuestion
from hivelet.protocol.evaluation import Trial, TrialFacts
from hivelet.protocol.history import RunDetail

_START_TRIES, _BUSY_TRIES, _BLOCKED_SECONDS = 5, 120, 60
_NOT_THE_AGENTS = (Reason.CANCELED, Reason.INVALID_CODE)


class _NoGrade(Exception):
    """Signals that a run says nothing about the agent."""


@dataclass
class Trials:
    """Runs the cases of one evaluation. Several threads may use it at once."""

    remote: Remote
    target: str
    cases_file: Path
    is_dry: bool
    approves: bool
    judge: str
    stopping: threading.Event = field(default_factory=threading.Event)
    _open: set[str] = field(default_factory=set)

    def run(self, case: SavedCase, model: str | None, repeat: int) -> CaseResult:
        """Returns the result of one run. It raises only if the gateway refuses the request itself."""
        known: dict[str, Json] = {"name": case.name, "model": model, "repeat": repeat}
        trial = Trial(input=case.input, model=model or "", recorded=case.recorded if self.is_dry else None)
        try:
            detail = self._finished(trial, [self.cases_file.parent / each for each in case.files], case.task)
            known |= {"run": detail.id, "result": detail.result, "versions": detail.versions, **vars(detail.usage)}
            known["seconds"] = round(max((detail.ended or detail.now) - (detail.tasks[0].started or detail.now), 0), 3)
            known["model_callers"] = sorted({task.agent for task in detail.tasks if task.model})
            known["answered_by"] = sorted({task.model for task in detail.tasks if task.model})
            facts = TrialFacts.model_validate(self.remote.request("GET", f"{runs.path_of(detail.id)}/facts"))
            problems = list(self._problems(case, detail, facts))
            if problems and facts.outage:
                raise _NoGrade(f"{facts.outage.reason}: {facts.outage.message}")
            if not problems and case.expect.judge:
                known["judge_usd"], problems = self._judged(case, detail.result)
        except HiveletError as error:
            if error.reason == Reason.DENIED:
                raise
            return CaseResult(**known, outcome="error", problems=[error.message])
        except _NoGrade as error:
            return CaseResult(**known, outcome="error", problems=[str(error)])
        unrecorded = [f"The recording has no such call of `{tool}`." for tool in dict.fromkeys(facts.unrecorded)]
        return CaseResult(**known, outcome="failed" if problems else "passed", problems=[*problems, *unrecorded])

    def stop(self) -> None:
        """Starts no more runs, and cancels those that have not ended."""
        self.stopping.set()
        self._cancel(list(self._open))

    def _cancel(self, ids: list[str]) -> None:
        with suppress(HiveletError):
            self.remote.request("POST", "/cancel", CancelRequest(runs=ids, to=None).model_dump())

    def _problems(self, case: SavedCase, detail: RunDetail, facts: TrialFacts) -> Iterator[str]:
        if detail.error is None:
            yield from mistakes(
                case.expect, detail.result, facts.calls, from_table=self.cases_file.suffix.lower() in TABLES
            )
        elif detail.error.reason in _NOT_THE_AGENTS:
            raise _NoGrade(f"{detail.error.reason}: {detail.error.message}")
        else:
            yield f"{detail.error.reason}: {detail.error.message}"

    def _judged(self, case: SavedCase, result: Json) -> tuple[float, list[str]]:
        """Returns what the judge has cost, and its objection if it has one."""
        given = {"request": case.input, "answer": result, "question": case.expect.judge}
        detail = self._finished(Trial(input=given, model=self.judge, is_judging=True), [], None)
        if detail.error:
            raise _NoGrade(f"The judge gave no verdict. {detail.error.reason}: {detail.error.message}")
        return detail.usage.usd, [] if detail.result["verdict"] else [f"The judge says no: {detail.result['reason']}"]

    def _start(self, body: Json) -> str:
        """Starts a run. The request has an id, so it can be sent again during an outage or over a rate limit."""
        tries, busy_tries = _START_TRIES, _BUSY_TRIES
        while not self.stopping.is_set():
            try:
                reply = self.remote.call("POST", f"{API_PATH}/{self.remote.namespace}/trials", body)
                if reply.status != 429 or not (busy_tries := busy_tries - 1):
                    return str(read(reply))
            except HiveletError as error:
                if error.reason != Reason.UNAVAILABLE or not busy_tries or not (tries := tries - 1):
                    raise
            self.stopping.wait(1)
        raise _NoGrade("The evaluation was stopped.")

    def _finished(self, trial: Trial, files: list[Path], task: str | None) -> RunDetail:
        """Runs a trial to its end. A run that cannot get there is canceled."""
        given = trial.model_dump(mode="json", exclude_defaults=True)
        self._open.add(id := self._start(new_run(self.remote, self.target, given, files, "", task)))
        unblocked, answered = time.monotonic(), set[str]()
        try:
            for detail in runs.follow_run(self.remote, id):
                if not detail.holdup:
                    unblocked = time.monotonic()
                elif time.monotonic() - unblocked > _BLOCKED_SECONDS:
                    raise _NoGrade(f"{detail.holdup.reason}: {detail.holdup.message}")
                if self.stopping.is_set():
                    raise _NoGrade("The evaluation was stopped.")
                for question in (each for each in detail.questions if each.id not in answered):
                    answered.add(question.id)
                    self._answer(question)
        except (_NoGrade, HiveletError):
            self._cancel([id])
            raise
        finally:
            self._open.discard(id)
        return detail

    def _answer(self, question: OpenQuestion) -> None:
        first_line = question.text.strip().partition("\n")[0]
        if question.words:
            raise _NoGrade(f"The run asks a question, and a case has no answer to it: {first_line}")
        if not self.approves:
            raise _NoGrade(f"The run waits for an approval. {first_line} Pass `--yes` to give it.")
        try:
            waits = self.remote.request("POST", f"/questions/{question.id}", ApprovalAnswer(yes=True).model_dump())
        except HiveletError as error:
            # The task may have ended meanwhile.
            if error.reason != Reason.NOT_FOUND:
                raise _NoGrade(f"The run waits for an approval that you cannot give. {error.message}") from None
        else:
            if waits:
                raise _NoGrade(f"The run waits for {'; and '.join(waits)}.")
