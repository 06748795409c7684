"""Shows what a task did: a row for each of its steps, and any one step whole. Secrets are redacted from all of it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import from_json

from hivelet.base.json.verbatim import Verbatim
from hivelet.base.pacing import yield_if_slow
from hivelet.base.redaction import redacted, redacted_json, redacted_start
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import RunView, TaskView
from hivelet.gateway.core.records.traces import SUMMARY_CHARACTERS
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.history.causes import failing_step
from hivelet.gateway.features.history.prompts import ShownMessages
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.gateway.features.history.traces import TaskTrace
from hivelet.gateway.features.sessions.store import SessionStore
from hivelet.protocol import tool_results
from hivelet.protocol.history import StepDetail, StepRow, TaskDetail, ToolRow
from hivelet.protocol.journal import Failure, JournalEntry, enclosing_keys, key_order
from hivelet.protocol.transcript import Message, ModelReply
from hivelet.protocol.worker.effects import effect_type
from hivelet.resources.catalog import Catalog

_ESCAPE_BYTES = 12
_STEP_CHARACTERS, _VALUE_CHARACTERS = 500, 20_000
_TOOL_TASKS, _TOOL_ROWS = 50, 200
_NOT_CALLED = "No model was called, because the prompt was too long for it."
_NO_ARGUMENTS = "The arguments of this call are not recorded."


def _start_of(value: Json, characters: int, secrets: list[str]) -> str:
    if isinstance(value, Verbatim):
        value = from_json(value.json[: _ESCAPE_BYTES * (characters + 1)], allow_partial="trailing-strings")
    return redacted_start(as_text(value), characters, secrets)


def _reply_in(entry: JournalEntry | None) -> ModelReply | None:
    value = parsed(entry.outcome.value) if entry and entry.outcome and entry.header.kind == "complete" else None
    return ModelReply.stored(value) if isinstance(value, dict) and value.keys() & {"message", "calls"} else None


def _described(error: Failure) -> str:
    return f"{error.reason}: {error.message}"


def _row(key: str, entry: JournalEntry | None, trace: TaskTrace, has_ended: bool, secrets: list[str]) -> dict[str, Any]:
    """Returns the fields of a `StepRow`. A call that is under way, or was broken off, has no journal entry."""
    attempts, call, end = (
        [each.shown for each in trace.attempts.get(key, ())],
        trace.calls.get(key),
        trace.ends.get(key),
    )
    outcome, reply = entry and entry.outcome, _reply_in(entry)
    kind, name = (
        (entry.header.kind, entry.header.name) if entry else ("tool", call[1].name) if call else ("complete", "")
    )
    if kind == "complete":
        kind, name = "model", reply.model if reply else attempts[-1].model if attempts else ""
    value: Json = outcome and outcome.value
    if entry and outcome and outcome.error and not entry.is_finished:
        state, value = "failed", _described(outcome.error)
    elif outcome or end:
        state = "failed" if end and end.failed and not outcome else "completed"
    else:
        state = "canceled" if has_ended else "working"
    if reply:
        value = reply.message.text or ", ".join(f"{each.name} {each.arguments}" for each in reply.message.calls)
    elif kind == "model" and state == "completed":
        value = _NOT_CALLED
    started, seconds = trace.timing(key)
    return {
        "key": key,
        "kind": "tool" if kind == "permit" else kind,
        "name": name,
        "state": state,
        "text": "" if value is None else _start_of(value, _STEP_CHARACTERS, secrets),
        "arguments": call and redacted_start(call[1].arguments, SUMMARY_CHARACTERS, secrets),
        "started": started,
        "seconds": reply.seconds if reply and seconds is None else seconds,
        "attempts": redacted_json([each.model_dump() for each in attempts], secrets) if secrets else attempts,
    }


def _in_order_of_time(steps: list[StepRow]) -> list[StepRow]:
    """Sorts steps that are in the order of their keys. One without a time stays behind the step before it."""
    times, last = dict[str, float](), 0.0
    for step in steps:
        times[step.key] = last = step.started or last
        # A step that was replayed knows only the time of its last pass, and it began before anything inside it.
        for outer in times.keys() & enclosing_keys(step.key):
            times[outer] = min(times[outer], last)
    return sorted(steps, key=lambda step: times[step.key])


class TaskSteps:
    """Reads the tasks of one namespace. The route that calls this must check that the caller may read the task."""

    def __init__(
        self, store: HistoryStore, sessions: SessionStore, files: FileStore, runs: RunStore, catalog: Catalog
    ) -> None:
        self._runs = runs
        self._store = store
        self._sessions = sessions
        self._files = files
        self._tenant = catalog.tenant

    async def _carried(self, view: RunView, id: str) -> Mapping[str, JournalEntry]:
        """Returns what a task took over from an earlier try. A prefix keeps those keys apart from the task's own."""
        carried = (await self._store.carried_journals(self._tenant, view.id)).get(view.paths().get(id, "-"))
        return {f"kept-{key}": entry for key, entry in (carried.journal if carried else {}).items()}

    async def task(self, view: RunView, task: TaskView, *, whole: bool = False) -> TaskDetail:
        """Returns a task's input, result, steps and decisions, including the steps that a retry carried over."""
        stored, trace = await self._store.task(self._tenant, task.id), await self._store.trace(self._tenant, task.id)
        secrets, carried = await self._store.hidden(self._tenant), await self._carried(view, task.id)
        journal = {key: entry for key, entry in stored.journal.items() if effect_type(entry.header).shown_in_history}
        steps = []
        for key in sorted(
            {*carried, *journal, *trace.calls, *trace.attempts}, key=lambda key: key_order(key.removeprefix("kept-"))
        ):
            row = _row(key, carried.get(key) or stored.journal.get(key), trace, task.state.ended, secrets)
            steps.append(StepRow(**row | ({"state": "kept"} if key in carried else {})))
            await yield_if_slow()
        given, value = stored.task_input.input, stored.outcome and stored.outcome.value
        texts = [as_text(given["text"] if list(given) == ["text"] else given), "" if value is None else as_text(value)]
        is_shortened = not whole and max(map(len, texts)) > _VALUE_CHARACTERS
        input, result = (redacted_start(each, len(each) if whole else _VALUE_CHARACTERS, secrets) for each in texts)
        return TaskDetail(
            input=input,
            result=None if value is None else result,
            is_shortened=is_shortened,
            steps=_in_order_of_time(steps),
            cause=failing_step(journal, stored.outcome.error if stored.outcome else None),
            decisions=[each.model_dump() for each in stored.decisions],
        )

    async def tools(self, tasks: Sequence[TaskView]) -> list[ToolRow]:
        """Returns the latest tool calls of these tasks, without their results. It reads no journal."""
        found, secrets = list[ToolRow](), await self._store.hidden(self._tenant)
        for task in [each for each in tasks if each.tool_calls][-_TOOL_TASKS:]:
            trace = await self._store.trace(self._tenant, task.id)
            for key in [
                key for key in sorted(trace.calls, key=lambda key: trace.calls[key][0]) if trace.calls[key][1].is_tool
            ][-_TOOL_ROWS:]:
                found.append(ToolRow(task=task.id, **_row(key, None, trace, task.state.ended, secrets)))
        return sorted(found, key=lambda each: each.started or 0)[-_TOOL_ROWS:]

    async def _draft(self, view: RunView, task: TaskView) -> str:
        """Returns the text that a task's model had streamed of a reply that it did not finish."""
        pieces: list[str] = []
        for update in await self._runs.updates(self._tenant, view.id, 0, view.logged):
            if update.task == task.id and update.kind in ("draft", "drafted"):
                pieces.clear()
            if update.task == task.id and update.kind in ("draft", "token"):
                pieces.append(update.text)
        return "".join(pieces)

    async def step(self, view: RunView, task: TaskView, key: str, *, pictures: bool) -> StepDetail:
        tenant, is_kept = self._tenant, key.startswith("kept-")
        entry = (
            (await self._carried(view, task.id)).get(key) if is_kept else await self._store.entry(tenant, task.id, key)
        )
        trace, secrets = await self._store.trace(tenant, task.id), await self._store.hidden(tenant)
        if not (entry or key in trace.calls or key in trace.attempts):
            raise HiveletError(Reason.NOT_FOUND, f"The task has no step `{key[:100]}`.")
        row = _row(key, entry, trace, task.state.ended, secrets) | ({"state": "kept"} if is_kept else {})
        shown = ShownMessages(self._store, self._sessions, self._files, tenant, view.id, secrets, pictures=pictures)
        if row["kind"] == "model":
            row |= await shown.prompt(task.id, trace.attempts[key][-1].start if trace.attempts.get(key) else None)
        elif stored := await self._store.arguments(tenant, task.id, key):
            row["arguments"] = await asyncio.to_thread(redacted, stored, secrets)
        elif row["kind"] == "tool":
            shown.missing.append(_NO_ARGUMENTS)
        if reply := _reply_in(entry):
            row |= {"reply": await shown.message(reply.message), "is_cut": reply.cut, "text": ""}
        elif row["kind"] == "model" and not entry and (draft := await self._draft(view, task)):
            row["reply"] = await shown.message(Message.of("assistant", draft))
        elif entry and (outcome := entry.outcome) and outcome.error and not entry.is_finished:
            row["text"] = redacted(_described(outcome.error), secrets)
        elif entry and outcome and row["kind"] != "model":
            with suppress(json.JSONDecodeError):
                outcome = await tool_results.whole(outcome, partial(shown.read, "the result"))
            parts = [outcome.text, None if outcome.value is None else as_text(outcome.value)]
            row["text"] = await asyncio.to_thread(redacted, "\n\n".join(filter(None, parts)), secrets)
            row["files"] = [await shown.file(name, file) for name, file in outcome.files.items()]
        missing = ["This step ran in the run that this one retries. See it there."] if is_kept else shown.missing
        return StepDetail(**row, missing=missing)
