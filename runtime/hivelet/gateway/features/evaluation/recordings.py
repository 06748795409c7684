"""Reads from a run's journals what an evaluation needs: its tool calls, any outage, and a recording."""

from hivelet import limits
from hivelet.base.values import as_text
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.history.journals import JournaledCall, TaskJournals
from hivelet.protocol import tool_results
from hivelet.protocol.evaluation import OUTAGES, SavedRun, TrialFacts
from hivelet.protocol.files import File
from hivelet.protocol.journal import Failure, JournalEntry, Outcome
from hivelet.protocol.tasks import RecordedCall
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.tools import BUILT_IN, READ_SKILL, RESERVED

_NOT_CALLED = (Reason.DENIED, Reason.INVALID_INPUT, Reason.NOT_FOUND, Reason.NOT_RECORDED, Reason.ACTION_LIMIT)
_MEMORY_TOOLS = {"remember": "remember", "search": "recall", "forget": "forget", "recommend": "recommend"}


def _reason(call: JournaledCall) -> str | None:
    return call.outcome.error.reason if call.outcome and call.outcome.error else None


def _outage_in(entry: JournalEntry) -> Failure | None:
    if entry.outcome and (error := entry.outcome.error):
        return error if error.is_outage or error.reason in OUTAGES else None
    listed = parsed(entry.outcome.value) if entry.outcome and entry.header.kind == "discover" else ()
    return next((Failure.of(Reason.UNAVAILABLE, each["unavailable"]) for each in listed if "unavailable" in each), None)


class Recordings:
    """Reads runs with their tasks. The route that calls this must check that the caller may read every task."""

    def __init__(self, journals: TaskJournals, runs: RunStore, tasks: TaskStore, files: FileStore) -> None:
        self._journals = journals
        self._runs = runs
        self._tasks = tasks
        self._files = files

    async def facts(self, tenant: str, view: RunView) -> TrialFacts:
        called, unrecorded = list[str](), list[str]()
        outages = [
            Failure.of(task.reason, task.why or "") for task in view.tasks if task.reason and task.reason in OUTAGES
        ]
        async for journal in self._journals.of(tenant, view.tasks):
            task, calls, entries = journal.task, list(journal.calls()), journal.entries.values()
            called += [each.tool for each in calls if _reason(each) not in _NOT_CALLED]
            unrecorded += [each.tool for each in calls if _reason(each) == Reason.NOT_RECORDED]
            outages += filter(None, map(_outage_in, entries))
            if down := task.unavailable_model:
                outages.append(Failure.of(Reason.MODEL_ERROR, f"`{down}` was unavailable, so another model answered."))
            # These are tools to a model, and have other kinds of entry in a journal.
            called += [_MEMORY_TOOLS[each.header.kind] for each in entries if each.header.kind in _MEMORY_TOOLS]
        called += [
            f"ask_{task.name}" for task in view.tasks if task.parent and task.name == WorkerPool.parse(task.pool).owner
        ]
        return TrialFacts(
            calls=called,
            unrecorded=unrecorded,
            outage=outages[0].model_copy(update={"raised": None}) if outages else None,
        )

    async def saved(self, tenant: str, view: RunView) -> SavedRun:
        task_input = await self._tasks.task_input(tenant, view.id)
        if task_input.plan or task_input.event or task_input.measure or task_input.is_judging:
            raise HiveletError(Reason.INVALID_INPUT, "A case is a request. This run is a declared plan or an event's.")
        if view.open:
            raise HiveletError(Reason.INVALID_INPUT, "The run has not ended. Wait until it has, and then save it.")
        conversation, notes = (await self._tasks.task_config(tenant, view.id)).conversation, list[str]()
        if conversation and conversation.follows:
            notes.append("The run was a turn of a conversation. The case does not have the earlier turns.")
        # A retry reuses the calls of the runs before it, so its own journals lack them.
        views = [view]
        while (before := views[0].retry_of) and (earlier := await self._runs.view(tenant, before, tasks=True)):
            views.insert(0, earlier)
        recorded = [each for run in views for each in await self._recorded(tenant, run, notes, is_last=run is view)]
        files = sorted(await self._runs.inputs(tenant, view.id))
        return SavedRun(input=task_input.input, task=task_input.entry, files=files, recorded=recorded, notes=notes)

    async def _recorded(self, tenant: str, view: RunView, notes: list[str], *, is_last: bool) -> list[RecordedCall]:
        found, room = [], limits.VALUE_BYTES

        async def read(file: File) -> bytes:
            if file.size > room:
                raise too_large
            return (await self._files.contents(tenant, view.id, {"": file}))[""]

        too_large = HiveletError(Reason.TOO_LARGE, f"The run's tool results have over {limits.mib(room)}.")
        async for journal in self._journals.of(tenant, view.tasks):
            granted = journal.config.grant.tools
            built_in = {*RESERVED, READ_SKILL, *(tool for tool in granted if tool in BUILT_IN)}
            calls = [each for each in journal.calls() if each.tool not in built_in]
            arguments = journal.model_arguments() if calls else {}
            for call in calls:
                error = call.outcome and call.outcome.error
                if not call.outcome or _reason(call) in _NOT_CALLED or (error and not is_last):
                    continue
                stored: Outcome = call.outcome.model_copy(update={"value": parsed(call.outcome.value)})
                outcome = await tool_results.whole(stored, read)
                if outcome.files:
                    notes.append(f"`{call.tool}` returned files, which the recording does not have.")
                known = call.digest in arguments and isinstance(arguments[call.digest], dict)
                given = {"arguments": arguments[call.digest]} if known else {"digest": call.digest}
                answer = {"error": error.message} if error else {"result": outcome.value, "text": outcome.text}
                found.append(RecordedCall.model_validate({"tool": call.tool, **given, **answer}))
                if (room := room - len(as_text(answer))) < 0:
                    raise too_large
        return found
