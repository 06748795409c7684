"""Finds where the error that failed a run began. An error that a task caught and handled is not the cause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from hivelet.gateway.core.records.runs import TaskView
from hivelet.protocol.journal import Failure, JournalEntry, key_order

_COMPARED_CHARACTERS = 200


def _is_passed_on(message: str | None, outer: str | None) -> bool:
    """Returns whether an error's message is part of a later one. A long message loses its middle on the way."""
    return bool(message and outer and message[:_COMPARED_CHARACTERS] in outer)


def failing_task(tasks: Sequence[TaskView]) -> str | None:
    """Returns the id of the deepest task whose error reached the root, or None if the run has not failed."""
    if not (task := tasks[0]).reason:
        return None
    failed = defaultdict[str | None, list[TaskView]](list)
    for each in tasks:
        if each.reason and each.state != "canceled":
            failed[each.parent].append(each)
    while causes := [each for each in failed[task.id] if _is_passed_on(each.why, task.why)]:
        why = task.why or ""
        task = max(causes, key=lambda each: (f"`{each.name}`" in why, each.changed_ms, each.born_us))
    return task.id


def failing_step(journal: Mapping[str, JournalEntry], error: Failure | None) -> str | None:
    """Returns the key of the last step whose error the task ended with. Among nested steps, that is the innermost."""
    if error is None:
        return None
    errors = {key: entry.outcome.error for key, entry in journal.items() if entry.outcome and entry.outcome.error}
    causes = (key for key, each in errors.items() if _is_passed_on(each.message, error.message))
    return max(causes, key=key_order, default=None)
