"""Adds what a task did in one run to the journal that it carries into the next retry.

A carried journal keeps its keys from one retry to the next. An entry that was matched with a carried one takes that
one's key, and any other entry gets a free key in the corresponding branch.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hivelet.gateway.core.records.tasks import CallPlace
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.history.store import StoredTask
from hivelet.protocol.journal import JournalEntry, branch_of, enclosing_keys, is_fork, key_order
from hivelet.protocol.tasks import CarriedJournal, TaskConfig
from hivelet.protocol.worker.effects import IDEMPOTENT, effect_type
from hivelet.resources.spec.tools import CODE_TOOLS, traits

_LEFT_OVER = "-"
"""The key of `in_children` for the calls that a child task did not reuse before it completed. Nothing matches it."""


def _reused_through(key: str, carried: CarriedJournal) -> str:
    """Returns the key whose match reuses the call at `key`: that of the outermost finished step around it, if any."""
    finished = (each for each in enclosing_keys(key) if each in carried.journal)
    return [key, *(each for each in finished if carried.journal[each].header.kind != "try")][-1]


def finished_calls(journals: Mapping[str, CarriedJournal]) -> dict[str, list[CallPlace]]:
    """Returns where each call with side effects was finished, by its fingerprint."""
    below, found = defaultdict[str, list[str]](list), defaultdict[str, list[CallPlace]](list)
    for path in journals:
        parent, _, key = path.rpartition("/")
        below[f"{parent}/{key.partition('@')[0]}"].append(path)
    paths = [""] if "" in journals else []
    while paths:
        carried = journals[path := paths.pop()]
        for key, calls in carried.side_effects(steps=False).items():
            through = _reused_through(key, carried)
            if through not in carried.journal and (children := below.get(f"{path}/{key}")):
                paths += children
                continue
            for fingerprint, function in (each.split(":") for each in calls):
                found[fingerprint].append(CallPlace(path, through, function))
    return found


def _cannot_follow(key: str, other: str) -> bool:
    """Returns whether the entry at `key` is known to have begun before the one at `other`.

    The order of entries in different asyncio branches is unknown, so the result for those is False.
    """
    for ours, theirs in zip(key.split("."), other.split("."), strict=False):
        if ours != theirs:
            return ours.isdecimal() and theirs.isdecimal() and int(ours) < int(theirs)
    return True


def _last_replies(journal: Mapping[str, JournalEntry]) -> set[str]:
    """Returns the keys of the model replies after which the task did nothing else.

    A retry does not reuse them, because they may be what went wrong.
    """
    replies = {
        key for key, entry in journal.items() if effect_type(entry.header).is_part_of_model_call and entry.is_finished
    }
    others = sorted(journal.keys() - replies, key=key_order, reverse=True)
    return {key for key in replies if all(_cannot_follow(other, key) for other in others)}


def _is_reusable(key: str, journal: Mapping[str, JournalEntry]) -> bool:
    """Returns whether a retry keeps an entry. A zombie's program that failed runs again, and a sandbox's does not."""
    entry = journal[key]
    is_program = entry.header.kind == "tool" and entry.header.name in CODE_TOOLS and f"{key}.0" not in journal
    if entry.outcome and entry.is_finished and is_program:
        value = parsed(entry.outcome.value)
        return isinstance(value, dict) and not value.get("exitCode")
    return entry.is_finished and effect_type(entry.header).reused_by_run_retry


def _reusable_entries(journal: Mapping[str, JournalEntry]) -> dict[str, JournalEntry]:
    plans = [entry for entry in journal.values() if entry.header.kind == "adopt"]
    if plans and not any(entry.is_finished for entry in plans):
        # The first plan was refused, so the retry must write a new one.
        return {}
    reusable = (key for key in journal.keys() - _last_replies(journal) if _is_reusable(key, journal))
    return {key: journal[key] for key in sorted(reusable, key=key_order)}


def is_idempotent_tool(key: str, journal: Mapping[str, JournalEntry], task_config: TaskConfig) -> bool:
    """Returns whether the call at `key` is of a tool that may run again. A built-in one changes only the workspace."""
    header = journal[key].header
    if header.kind != "tool":
        return False
    if "/" in header.name:
        return traits(header.name, task_config.grant.servers).idempotent
    if (permit := journal.get(f"{key}.0")) and permit.header.kind == "sandbox":
        return False
    return not (permit and permit.header.kind == "permit" and permit.outcome and permit.outcome.value != IDEMPOTENT)


class _Keys:
    """Translates the keys of a task's own journal into those of its carried journal."""

    def __init__(self, carried: CarriedJournal, matches: Mapping[str, str]) -> None:
        self._translated = {"": "", **matches}
        self._used = set(carried.signatures())
        # A journal that has no `unfinished` comes from a release that matched steps and asyncio tasks by position.
        if carried.unfinished is not None:
            self._used |= {each for key in self._used for each in enclosing_keys(key) if not is_fork(each)}
            self._used |= {branch_of(key)[:-1] for key in self._used}

    def of(self, key: str) -> str:
        """Returns the carried key for a key, or the carried path for a branch's path."""
        if key not in self._translated:
            if key.endswith("."):
                self._translated[key] = f"{self.of(key[:-1])}."
            else:
                path = branch_of(key)
                self._translated[key] = self.free(self.of(path) + key.removeprefix(path))
        return self._translated[key]

    def free(self, key: str) -> str:
        """Reserves and returns a carried key that is not in use."""
        while key in self._used:
            key += "+"
        self._used.add(key)
        return key


class CarriedWork:
    """Builds the journal that one task carries into a retry."""

    def __init__(self, carried: CarriedJournal, stored: StoredTask, task_config: TaskConfig) -> None:
        self._keys = _Keys(carried, stored.matches)
        self._carried, self._stored = carried, stored
        self._journal = dict(carried.journal)
        self._unfinished = dict(carried.unfinished or {})
        self._idempotent = set(carried.idempotent)
        self._in_children = dict(carried.in_children)
        reusable = _reusable_entries(stored.journal)
        self._set_aside({stored.matches[key] for key in reusable.keys() & stored.matches.keys()})
        # A step that was stopped before it did anything is left out, or it would be matched in place of the right one.
        begun = {each for key in (*stored.journal, *stored.matches) for each in enclosing_keys(key)}
        signatures = {
            key: header for key, header in stored.entered.items() if key in begun or not stored.stopped_before
        }
        signatures |= {key: entry.header for key, entry in stored.journal.items()}
        for key in sorted(signatures, key=key_order):
            header = signatures[key]
            if not effect_type(header).reused_by_run_retry or (header.kind == "try" and f"{key}." in stored.matches):
                continue
            if key not in reusable:
                self._unfinished[self.key_of(key)] = header
                continue
            self._unfinished.pop(self.key_of(key), None)
            self._journal[self.key_of(key)] = reusable[key]
            if is_idempotent_tool(key, stored.journal, task_config):
                self._idempotent.add(self.key_of(key))

    def _set_aside(self, finished: set[str]) -> None:
        """Moves the calls that nothing reused out of the steps that have finished since.

        Inside such a step they would count as reused along with it, and the code could repeat them elsewhere.
        """
        taken, signatures = set(self._stored.matches.values()), self._carried.signatures()
        spare_tries = {key for key, header in signatures.items() if header.kind == "try" and f"{key}." not in taken}
        accounted_for, aside = spare_tries | (taken & self._carried.journal.keys()), self._keys.free("-")
        for key in signatures.keys() - taken - spare_tries:
            around = set(enclosing_keys(key))
            if around & finished and not around & accounted_for:
                moved = f"{aside}.{key}"
                if key in self._journal:
                    self._journal[moved] = self._journal.pop(key)
                else:
                    self._unfinished[moved] = self._unfinished.pop(key)
                if key in self._idempotent:
                    self._idempotent.add(moved)
                if key in self._in_children:
                    self._in_children[moved] = self._in_children.pop(key)

    def key_of(self, key: str) -> str:
        """Returns the carried key for a key of the task's own journal."""
        return self._keys.of(key)

    def add_child(self, key: str, calls: Iterable[str]) -> None:
        """Notes the calls with side effects that the child task at `key` and its descendants finished."""
        if found := {*self._in_children.get(self.key_of(key), ()), *calls}:
            self._in_children[self.key_of(key)] = sorted(found)

    def unreused(self) -> set[str]:
        """Returns the carried calls with side effects that the task has not taken over."""
        taken = set(self._stored.matches.values())
        return {
            call
            for key, calls in self._carried.side_effects(steps=False).items()
            if _reused_through(key, self._carried) not in taken
            for call in calls
        }

    def add_left_over(self, calls: set[str]) -> None:
        """Notes the calls that a completed child task did not reuse, because the fix may have moved them elsewhere."""
        if calls:
            self._in_children[_LEFT_OVER] = sorted({*self._in_children.get(_LEFT_OVER, ()), *calls})

    def journal(self) -> CarriedJournal:
        """Returns the journal. If the task stopped before a call, the retry's caller must have confirmed that call."""
        stopped_before = self._stored.stopped_before
        return CarriedJournal(
            task=self._carried.task,
            function=self._carried.function,
            journal=self._journal,
            unfinished=self._unfinished,
            idempotent=sorted(self._idempotent),
            in_children=self._in_children,
            repeatable=[*self._carried.repeatable, stopped_before] if stopped_before else [],
            workspace=self._carried.workspace | self._stored.workspace,
        )
