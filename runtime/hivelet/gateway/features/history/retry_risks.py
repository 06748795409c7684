"""What a retry cannot decide by itself: whether a call has had its effect, and whether the code has undone one."""

from collections.abc import Container, Iterator, Mapping

from hivelet.base.values import digest
from hivelet.errors import Reason
from hivelet.gateway.core.records.runs import TaskView
from hivelet.protocol.history import Risk
from hivelet.protocol.journal import JournalEntry, key_order
from hivelet.protocol.tasks import TaskConfig
from hivelet.protocol.worker.effects import IDEMPOTENT, effect_type
from hivelet.resources.spec.tools import traits

Journal = Mapping[str, JournalEntry]
# With the last two, the tool has done its work, and its result could not be kept.
_UNSURE = (Reason.OUTCOME_UNKNOWN, Reason.TOO_LARGE, Reason.INVALID_OUTPUT)
_CUT_OFF = (*_UNSURE, Reason.TIMEOUT, Reason.CANCELED, Reason.DEADLINE_EXCEEDED)


def _branch(key: str) -> str:
    return key.rpartition(".")[0]


def _is_unsure(entry: JournalEntry | None, reasons: Container[str] = _UNSURE) -> bool:
    """A cancel, a deadline or a step's timeout leaves a call with no outcome at all."""
    return not (entry and entry.outcome) or bool(entry.outcome.error and entry.outcome.error.reason in reasons)


def _unknown_calls(journal: Journal, task_config: TaskConfig) -> Iterator[tuple[str, str]]:
    """The key and the tool of each. An agent's own tool has its permit in the journal before it starts."""
    for key, entry in journal.items():
        kind, name = entry.header.kind, entry.header.name
        if (
            kind == "tool"
            and "/" in name
            and _is_unsure(entry)
            and not traits(name, task_config.grant.servers).idempotent
        ):
            yield key, name
        began = kind == "permit" and entry.outcome and entry.is_finished and entry.outcome.value != IDEMPOTENT
        if began and _is_unsure(journal.get(_branch(key)), _CUT_OFF):
            yield _branch(key), name


def _clean_ups(task: TaskView, journal: Journal) -> Iterator[tuple[str, str, str]]:
    """Finds what an `except` or a `finally` did: it lies between a failure and the task's end with that failure.

    Gives the failure's key, its name, and the name of what came after it.
    """
    acts = {
        key: journal[key] for key in sorted(journal, key=key_order) if effect_type(journal[key].header).has_side_effects
    }
    failed: dict[str, str] = {}
    later: dict[str, str] = {}
    for key, entry in acts.items():
        error, branch = entry.outcome and entry.outcome.error, _branch(key)
        if error and error.message and error.message in (task.why or ""):
            failed[branch] = key
            later.pop(branch, None)
        elif entry.is_finished and branch in failed:
            later.setdefault(branch, entry.header.name)
    for branch, name in later.items():
        yield failed[branch], acts[failed[branch]].header.name, name


def risks_of(task: TaskView, journal: Journal, task_config: TaskConfig) -> list[Risk]:
    """Of a task that the retry runs again."""
    found = {
        f"call {key}": f"The call of `{name}` in task `{task.name}` may have had its effect. A retry calls it again."
        for key, name in sorted(_unknown_calls(journal, task_config), key=lambda each: key_order(each[0]))
    }
    sent = journal.get("0.0")
    if sent and sent.header.kind == "a2a" and task.reason != Reason.AGENT_ERROR:
        found["message"] = f"The agent `{task.pool}` may have acted on its message. A retry sends it again."
    for key, failed, later in _clean_ups(task, journal):
        found[f"undone {key}"] = (
            f"In task `{task.name}`, `{later}` ran after `{failed}` had failed. If that undid an earlier step, "
            "send the request anew: a retry counts that step as done."
        )
    return [Risk(id=digest(task.id, place)[:8], text=text) for place, text in found.items()]
