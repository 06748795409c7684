"""Finds the risks of a retry, which a person must confirm because Hivelet cannot judge them.

The risks are a call that may already have had its effect, a finished call that the code now makes in another place,
and a finished step that the task's code may have undone.
"""

from collections.abc import Container, Iterator, Mapping

from hivelet.base.values import digest
from hivelet.errors import Reason
from hivelet.gateway.core.records.runs import TaskView
from hivelet.gateway.features.history.store import StoredTask
from hivelet.protocol.history import Risk
from hivelet.protocol.journal import JournalEntry, key_order
from hivelet.protocol.tasks import TaskConfig
from hivelet.protocol.worker.effects import IDEMPOTENT, effect_type
from hivelet.resources.spec.tools import traits

Journal = Mapping[str, JournalEntry]
# After `TooLarge` or `InvalidOutput`, the tool has done its work, but its result could not be stored.
_UNKNOWN_OUTCOME = (Reason.OUTCOME_UNKNOWN, Reason.TOO_LARGE, Reason.INVALID_OUTPUT)
_INTERRUPTED = (*_UNKNOWN_OUTCOME, Reason.TIMEOUT, Reason.CANCELED, Reason.DEADLINE_EXCEEDED)


def _branch(key: str) -> str:
    return key.rpartition(".")[0]


def _outcome_is_unknown(entry: JournalEntry | None, reasons: Container[str] = _UNKNOWN_OUTCOME) -> bool:
    """Returns whether a call has no outcome, or failed with one of `reasons`.

    A cancel, a deadline or a step's timeout leaves a call with no outcome at all.
    """
    return not (entry and entry.outcome) or bool(entry.outcome.error and entry.outcome.error.reason in reasons)


def unknown_calls(journal: Journal, task_config: TaskConfig) -> Iterator[tuple[str, str]]:
    """Yields the journal key and the tool of each non-idempotent call that may have had its effect.

    For an agent's own tool, the journal has a `permit` entry from before the call started.
    """
    for key, entry in journal.items():
        kind, name = entry.header.kind, entry.header.name
        if (
            kind == "tool"
            and "/" in name
            and _outcome_is_unknown(entry)
            and not traits(name, task_config.grant.servers).idempotent
        ):
            yield key, name
        if kind == "sandbox" and _outcome_is_unknown(entry, _INTERRUPTED):
            yield _branch(key), name
        began = kind == "permit" and entry.outcome and entry.is_finished and entry.outcome.value != IDEMPOTENT
        if began and _outcome_is_unknown(journal.get(_branch(key)), _INTERRUPTED):
            yield _branch(key), name


def _clean_ups(task: TaskView, journal: Journal) -> Iterator[tuple[str, str, str]]:
    """Finds the calls that an `except` or a `finally` block made, which may have undone earlier steps.

    Such a call comes after the failure with which the task ended, in the same branch. Yields the failed call's key and
    name, and the name of the first call that finished after it.
    """
    actions = {
        key: journal[key] for key in sorted(journal, key=key_order) if effect_type(journal[key].header).has_side_effects
    }
    failed: dict[str, str] = {}
    later: dict[str, str] = {}
    for key, entry in actions.items():
        error, branch = entry.outcome and entry.outcome.error, _branch(key)
        if error and error.message and error.message in (task.why or ""):
            failed[branch] = key
            later.pop(branch, None)
        elif entry.is_finished and branch in failed:
            later.setdefault(branch, entry.header.name)
    for branch, name in later.items():
        yield failed[branch], actions[failed[branch]].header.name, name


def risks_of(task: TaskView, stored: StoredTask, task_config: TaskConfig) -> list[Risk]:
    """Returns the risks of running one task again in a retry."""
    journal = stored.journal
    found = {
        f"call {key}": f"The call of `{name}` in task `{task.name}` may have had its effect. A retry calls it again."
        for key, name in sorted(unknown_calls(journal, task_config), key=lambda each: key_order(each[0]))
    }
    if name := stored.stopped_before:
        found["repeat"] = (
            f"Task `{task.name}` ({task.id[:8]}) stopped before `{name}`, because an earlier run had finished the same "
            f"call in another place. A retry repeats each call of `{name}` in this task that it cannot match."
        )
    sent = journal.get("0.0")
    if sent and sent.header.kind == "a2a" and task.reason != Reason.AGENT_ERROR:
        found["message"] = f"The agent `{task.pool}` may have acted on its message. A retry sends it again."
    for key, failed, later in _clean_ups(task, journal):
        found[f"undone {key}"] = (
            f"In task `{task.name}`, `{later}` ran after `{failed}` had failed. If that undid an earlier step, "
            "start a new run instead, because a retry counts that step as done."
        )
    return [Risk(id=digest(task.id, source)[:8], text=text) for source, text in found.items()]
