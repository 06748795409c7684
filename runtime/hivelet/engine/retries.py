"""A new run in the place of one that did not complete, with what that one had finished."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from hivelet.engine.core import Engine
from hivelet.engine.runs import RunView, State, Submission
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import Origin
from hivelet.link.records import Earlier, Entry
from hivelet.store.runs import Retry

# The gateway decides these anew, under today's rules and models.
_AFRESH = ("adopt", "choose", "observe", "permit", "follow", "track", "progress", "discover")


def _last_replies(journal: Mapping[str, Entry]) -> Iterator[str]:
    """The keys of a model's replies after which their branch did nothing. They may be what went wrong."""
    branches: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for key in journal:
        path, _, place = key.rpartition(".")
        branches[path].append((int(place) if place.isdecimal() else 0, key))
    for path, keys in branches.items():
        has_forked = f"{path}.t0".lstrip(".") in branches
        for _, key in [] if has_forked else sorted(keys, reverse=True):
            if not (journal[key].header.kind in ("complete", "observe") and journal[key].is_finished):
                break
            yield key


def _is_kept(entry: Entry) -> bool:
    if entry.outcome and entry.is_finished and (entry.header.kind, entry.header.name) == ("tool", "run_python"):
        return isinstance(entry.outcome.value, dict) and not entry.outcome.value.get("exitCode")
    return entry.is_finished and entry.header.kind not in _AFRESH


def _finished(journal: Mapping[str, Entry]) -> dict[str, Entry]:
    if any(entry.header.kind == "adopt" and not entry.is_finished for entry in journal.values()):
        # The plan was refused, so it is written again.
        return {}
    doubtful = set(_last_replies(journal))
    return {key: entry for key, entry in journal.items() if _is_kept(entry) and key not in doubtful}


async def retry_of(engine: Engine, tenant: str, view: RunView, id: str, caller: Origin) -> Submission:
    """Of a view with its tasks."""
    if view.state is State.COMPLETED or view.open:
        fix = "Send it anew." if view.state is State.COMPLETED else "Wait for its end, or cancel it."
        raise HiveletError(Reason.INVALID_INPUT, f"Only a run that has ended without completing is retried. {fix}")
    _, job = await engine.runs.opening(tenant, view.id)
    if job.event or job.measure:
        fix = "Use `hivelet events replay`." if job.event else "It resumes by itself."
        raise HiveletError(Reason.INVALID_INPUT, f"This run is {'an event' if job.event else 'a measurement'}. {fix}")
    if view.state is State.REJECTED and not view.title:
        raise HiveletError(Reason.INVALID_INPUT, "What a rule denies is not kept. Send it anew.")
    earlier, paths = dict(await engine.history.earlier(tenant, view.id)), view.paths()
    for task in view.tasks:
        if task.id in paths and task.attempts and task.state is not State.COMPLETED:
            kept = await engine.history.task(tenant, task.id)
            before, identity = earlier.pop(paths[task.id], None), Earlier.identity(task.seat, kept.job)
            before = before if before and before.task == identity else Earlier(task=identity)
            if journal := _finished(before.journal | kept.journal):
                workspace = before.workspace | kept.workspace
                earlier[paths[task.id]] = Earlier(task=identity, journal=journal, workspace=workspace)
    files = [file for each in earlier.values() for file in each.workspace.values() if file]
    outcomes = (entry.outcome for each in earlier.values() for entry in each.journal.values() if entry.outcome)
    files += [file for outcome in outcomes for file in outcome.files.values()]
    stored = {path: each.model_dump_json(exclude_defaults=True) for path, each in earlier.items()}
    brief = await engine.tasks.brief(tenant, view.id)
    # A user and a conversation are their caller's alone.
    same = caller.name == view.caller
    return Submission(
        id,
        view.target,
        caller.model_copy(update={"user": brief.origin.user}) if same else caller,
        job.input,
        view.context if same and view.context != view.id else "",
        plan=job.plan,
        entry=job.entry,
        tainted=any(task.tainted for task in view.tasks),
        stream=True,
        chat=brief.chat,
        retry=Retry(view.id, await engine.history.inputs(tenant, view.id), stored, files),
    )
