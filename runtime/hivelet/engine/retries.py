"""A new run in the place of one that did not complete, with what that one had finished."""

from collections.abc import Collection, Mapping

from pydantic_core import from_json

from hivelet import verbatim
from hivelet.engine.core import Engine
from hivelet.engine.retry_risks import risks_of
from hivelet.engine.runs import RunView, State, Submission
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import Origin
from hivelet.link.records import Brief, Earlier, Entry, Job, key_order
from hivelet.link.stories import Risk
from hivelet.pacing import give_way
from hivelet.store.history import Kept
from hivelet.store.runs import Retry
from hivelet.verbatim import Verbatim

# The gateway decides these anew, under today's rules and models.
_AFRESH = ("adopt", "choose", "observe", "permit", "follow", "track", "progress", "discover")
_MODEL = ("choose", "complete", "observe")
_PERSONAL = ("turns", "search", "forget", "ask")


class Unconfirmed(HiveletError):
    def __init__(self, risks: list[Risk]) -> None:
        super().__init__(Reason.OUTCOME_UNKNOWN, " ".join(each.text for each in risks))
        self.risks = risks


def _cannot_follow(key: str, other: str) -> bool:
    """Whether what is at `key` began before `other` did. Of asyncio's branches, nobody knows."""
    for ours, theirs in zip(key.split("."), other.split("."), strict=False):
        if ours != theirs:
            return ours.isdecimal() and theirs.isdecimal() and int(ours) < int(theirs)
    return True


def _last_replies(journal: Mapping[str, Entry]) -> set[str]:
    """The keys of a model's replies after which nothing else was done. They may be what went wrong."""
    replies = {key for key, entry in journal.items() if entry.header.kind in _MODEL and entry.is_finished}
    others = sorted(journal.keys() - replies, key=key_order, reverse=True)
    return {key for key in replies if all(_cannot_follow(other, key) for other in others)}


def _is_kept(entry: Entry) -> bool:
    if entry.outcome and entry.is_finished and (entry.header.kind, entry.header.name) == ("tool", "run_python"):
        value = entry.outcome.value
        value = from_json(value.json) if isinstance(value, Verbatim) else value
        return isinstance(value, dict) and not value.get("exitCode")
    return entry.is_finished and entry.header.kind not in _AFRESH


def _finished(journal: Mapping[str, Entry]) -> dict[str, Entry]:
    if any(entry.header.kind == "adopt" and not entry.is_finished for entry in journal.values()):
        # The plan was refused, so it is written again.
        return {}
    kept = (key for key in journal.keys() - _last_replies(journal) if _is_kept(journal[key]))
    return {key: journal[key] for key in sorted(kept, key=key_order)}


def _joined(before: Earlier, kept: Kept) -> Earlier:
    """What a task had taken over, and then what it finished itself."""
    journal = dict(before.journal)
    for key, entry in _finished(kept.journal).items():
        # With changed code, the same key may have held something else.
        while key in journal:
            key += "+"
        journal[key] = entry
    return Earlier(task=before.task, journal=journal, workspace=before.workspace | kept.workspace)


async def _is_personal(engine: Engine, tenant: str, view: RunView, job: Job, brief: Brief) -> bool:
    """Whether any task has had its caller's memories, session values or conversation.

    A task that has completed counts too. What it read may be in its result, its files, its events or working memory.
    """
    history = engine.history
    if (brief.chat and job.input.get("history")) or (
        view.retry_of and await history.took_over_personal(tenant, view.id)
    ):
        return True
    has_values = brief.conversation and brief.conversation.follows
    for task in view.tasks:
        for key, header in (await history.headers(tenant, task.id)).items():
            if header.kind in _PERSONAL or (has_values and header.kind == "a2a"):
                return True
            # The journal does not tell a session's value from one of working memory. A missing one has no version.
            read = has_values and header.kind == "read" and await history.answer(tenant, task.id, key)
            if read and read.value and read.value[1]:
                return True
    return False


async def retry_of(
    engine: Engine, tenant: str, view: RunView, id: str, caller: Origin, confirmed: Collection[str] = ()
) -> Submission:
    """Of a view with its tasks. Submitting it does nothing if the run has a retry by then."""
    if view.state is State.COMPLETED or view.open:
        fix = "Send it anew." if view.state is State.COMPLETED else "Wait for its end, or cancel it."
        raise HiveletError(Reason.INVALID_INPUT, f"Only a run that has ended without completing is retried. {fix}")
    _, job = await engine.runs.opening(tenant, view.id)
    if job.event or job.measure:
        fix = "Use `hivelet events replay`." if job.event else "It resumes by itself."
        raise HiveletError(Reason.INVALID_INPUT, f"This run is {'an event' if job.event else 'a measurement'}. {fix}")
    if view.state is State.REJECTED and not view.title:
        raise HiveletError(Reason.INVALID_INPUT, "What a rule denies is not kept. Send it anew.")
    # A user and a conversation are their caller's alone.
    same, brief = caller.name == view.caller, await engine.tasks.brief(tenant, view.id)
    if (personal := await _is_personal(engine, tenant, view, job, brief)) and not same:
        message = (
            f"It has read the conversation, the answers or the memories of `{view.caller}`, who alone may retry it."
        )
        raise HiveletError(Reason.DENIED, message)
    risks = list[Risk]()
    earlier, paths = dict(await engine.history.earlier(tenant, view.id)), view.paths()
    for task in view.tasks:
        if task.id in paths and task.attempts and task.state is not State.COMPLETED:
            kept = await engine.history.task(tenant, task.id)
            risks += risks_of(task, kept.journal, await engine.tasks.brief(tenant, task.id))
            before, identity = earlier.pop(paths[task.id], None), Earlier.identity(task.seat, kept.job)
            before = before if before and before.task == identity else Earlier(task=identity)
            if (joined := _joined(before, kept)).journal:
                earlier[paths[task.id]] = joined
    if unconfirmed := [each for each in risks if each.id not in confirmed]:
        raise Unconfirmed(unconfirmed)
    files = [file for each in earlier.values() for file in each.workspace.values() if file]
    outcomes = (entry.outcome for each in earlier.values() for entry in each.journal.values() if entry.outcome)
    files += [file for outcome in outcomes for file in outcome.files.values()]
    stored = {}
    for path, each in earlier.items():
        stored[path] = verbatim.joined(each.model_dump_json(exclude_defaults=True).encode()).decode()
        await give_way()
    return Submission(
        id,
        view.target,
        caller.model_copy(update={"user": brief.origin.user, "anonymous": brief.origin.anonymous}) if same else caller,
        job.input,
        view.context if same and view.context != view.id else "",
        plan=job.plan,
        entry=job.entry,
        tainted=any(task.tainted for task in view.tasks),
        stream=True,
        chat=brief.chat,
        retry=Retry(view.id, await engine.history.inputs(tenant, view.id), stored, files, personal),
    )
