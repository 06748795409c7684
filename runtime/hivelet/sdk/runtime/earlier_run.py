"""Matches the calls of a retry's task with those that the task made in the earlier run.

A fix to the code may have moved any call, so positions are not compared. A call matches one with the same signature in
the corresponding branch. The branches of two steps correspond if the steps match, and those of two asyncio tasks
correspond once one of their calls has matched.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from hivelet.protocol.journal import (
    EffectSignature,
    JournalEntry,
    branch_of,
    enclosing_keys,
    is_fork,
    key_order,
    since_checkpoints,
)
from hivelet.protocol.tasks import COMPARED_ACROSS_TASKS, UNMATCHED_CALLS
from hivelet.protocol.worker.effects import effect_type
from hivelet.protocol.worker.link import Assignment
from hivelet.sdk.runtime.workspace import with_folder_of

Matches = dict[str, str]


def _scope_of(path: str) -> str:
    """Returns the path of the step that a branch belongs to, or the empty path for the task's top level."""
    while is_fork(path):
        path = branch_of(path[:-1])
    return path


def _are_concurrent(key: str, other: str) -> bool:
    for ours, theirs in zip(key.split("."), other.split("."), strict=False):
        if ours != theirs:
            return is_fork(ours) and is_fork(theirs)
    return False


class EarlierRun:
    """Holds what a task did in the run that this run retries, and hands each call of that run out at most once."""

    def __init__(self, assignment: Assignment) -> None:
        carried = assignment.earlier
        if any(entry.header.kind == "checkpoint" for entry in carried.journal.values()):
            parts = ("journal", "unfinished", "in_children")
            current = {name: since_checkpoints(getattr(carried, name) or {}, carried.journal) for name in parts}
            carried = carried.model_copy(update=current)
        self._carried = carried
        self._finished = {
            key: JournalEntry.model_validate_json(with_folder_of(assignment.lease.task, entry.model_dump_json()))
            for key, entry in carried.journal.items()
        }
        self._signatures = carried.signatures()
        self._matches = dict(assignment.matches)
        self._taken = set(self._matches.values())
        self.function = carried.function
        self._inherited = assignment.unmatched_calls
        inherited = (each.split(":") for each in self._inherited)
        self._made_elsewhere = {fingerprint for fingerprint, function in inherited if function != self.function}
        self._run_has_earlier_calls = assignment.run_has_earlier_calls
        self._keys: defaultdict[tuple[str, EffectSignature], list[str]] = defaultdict(list)
        """The earlier keys by branch and signature, with the finished ones first."""
        self._forks: defaultdict[tuple[str, EffectSignature], list[str]] = defaultdict(list)
        """The earlier asyncio tasks that made a call, by their step's path and the call's signature."""
        self._contents: defaultdict[str, set[str]] = defaultdict(set)
        """The keys and asyncio tasks that are directly inside each earlier branch."""
        for key, header in self._signatures.items():
            self._keys[(path := branch_of(key)), header].append(key)
            if is_fork(path):
                self._forks[_scope_of(path), header].append(path)
            for each in (key, *enclosing_keys(key)):
                self._contents[branch_of(each)].add(each)
        for paths in self._forks.values():
            paths.sort(key=key_order)
        self._for_children = carried.side_effects(steps=False)
        self._made_at: defaultdict[str, list[str]] = defaultdict(list)
        """The earlier keys at which each call with side effects was finished, by its fingerprint."""
        for key, calls in carried.side_effects().items():
            for call in calls:
                self._made_at[call.partition(":")[0]].append(key)
        self._renumbered = {_scope_of(path) for path, old in self._matches.items() if is_fork(path) and path != old}
        """The paths of the steps whose asyncio tasks are known to have other numbers than in the earlier run."""
        self._has_changed = any(key != old for key, old in self._matches.items()) or any(
            self._signatures.get(key, entry.header) != entry.header for key, entry in assignment.journal.items()
        )
        """Whether any call is known to be at another position than in the earlier run."""

    def __bool__(self) -> bool:
        return bool(self._signatures or self._inherited)

    def has(self, header: EffectSignature) -> bool:
        return header in self._signatures.values()

    def reused(self, key: str) -> JournalEntry | None:
        """Returns the finished entry that the call at `key` has been matched with, if any."""
        return self._finished.get(self._matches.get(key, ""))

    def all_reused(self) -> dict[str, JournalEntry]:
        """Returns every finished entry that has been matched, by its key in this run."""
        return {key: entry for key in self._matches if (entry := self.reused(key))}

    def match(self, key: str, header: EffectSignature) -> Matches:
        """Matches a call with one of the earlier run if it can, and returns the matches that this adds."""
        if key in self._matches or not effect_type(header).reused_by_run_retry:
            return {}
        self._has_changed |= self._signatures.get(key, header) != header
        found = self._match_try(key) if header.kind == "try" else self._match_call(key, header)
        added = {ours: theirs for ours, theirs in found.items() if ours not in self._matches}
        self._matches |= added
        self._taken.update(added.values())
        self._has_changed |= any(ours != theirs for ours, theirs in added.items())
        return added

    def _match_call(self, key: str, header: EffectSignature) -> Matches:
        path = branch_of(key)
        is_new_fork = is_fork(path) and path not in self._matches
        for found in self._forks_for(key, header) if is_new_fork else [self._branch(path)]:
            if found and (old := self._first_free(found[path], header)):
                return found | {key: old}
        return {}

    def _first_free(self, old_path: str, header: EffectSignature) -> str | None:
        return next((key for key in self._keys.get((old_path, header), ()) if key not in self._taken), None)

    def _match_try(self, key: str) -> Matches:
        """Matches the branch of a step's try with the earlier try that got furthest and is still free."""
        found = self._step(step := branch_of(key)[:-1])
        if f"{key}." in self._matches or not found:
            return {}
        body = self._free_body(found[step], has_tries=True)
        return found | {f"{key}.": body} if body else {}

    def _free_body(self, old_step: str, *, has_tries: bool) -> str | None:
        """Returns the path of the branch in which an earlier step's code ran. A step with tries has one for each."""
        path = f"{old_step}."
        inside = {key: self._signatures.get(key) for key in self._contents.get(path, ())}
        tries = {key for key, header in inside.items() if header and header.kind == "try"}
        if tries or has_tries:
            others = {key: header for key, header in inside.items() if key not in tries}
            interrupted = {key for key, header in others.items() if not (header or is_fork(key))}
            if all(key in interrupted or (header and header.name == "sleep") for key, header in others.items()):
                tries, inside = tries | interrupted, {}
        bodies = [*([path] if inside else []), *(f"{key}." for key in sorted(tries, key=key_order))]
        return max((each for each in bodies if each not in self._taken), key=self._progress, default=None)

    def _progress(self, old_path: str) -> int:
        return sum((key in self._finished) + self._progress(f"{key}.") for key in self._contents.get(old_path, ()))

    def _branch(self, path: str) -> Matches:
        """Returns the matches that lead to the earlier branch which corresponds to `path`, or none if none does."""
        if not path or path in self._matches:
            return {path: self._matches.get(path, "")}
        if is_fork(path):
            found = self._branch(scope := _scope_of(path))
            same = found and found[scope] + path.removeprefix(scope)
            return found | {path: same} if same and same not in self._taken else {}
        found = self._step(step := path[:-1])
        if not found or f"{path}0." in self._matches:
            # Once a try has been matched, the step's own branch holds only the pauses between its tries.
            return {}
        body = self._free_body(found[step], has_tries=False)
        return found | {path: body} if body else {}

    def _step(self, key: str) -> Matches:
        """Returns the matches that lead to the earlier step or child task which the one at `key` continues.

        If the earlier run stored no signature at the same position, as happens when a worker dies, the position counts.
        """
        if key in self._matches:
            return {key: self._matches[key]}
        found = self._branch(path := branch_of(key))
        same = found and found[path] + key.removeprefix(path)
        return found | {key: same} if same and same not in self._signatures and same not in self._taken else {}

    def _forks_for(self, key: str, header: EffectSignature) -> Iterator[Matches]:
        """Yields the earlier asyncio tasks that the one which makes this call may continue, the likeliest first."""
        path = branch_of(key)
        if not (found := self._branch(scope := _scope_of(path))):
            return
        same, others = found[scope] + path.removeprefix(scope), self._forks.get((found[scope], header), [])
        if scope not in self._renumbered:
            if same not in self._taken:
                yield found | {path: same}
            position = same + key.removeprefix(path)
            if position in self._signatures:
                self._renumbered.add(scope)
            elif f"{position}." in self._contents or any(
                key_order(each) > key_order(same) for each in others if each not in self._taken
            ):
                # The code may be the same, and this asyncio task may just not have finished the call before.
                return
            elif any(each in self._taken for each in others):
                # The tasks that make this call would be matched out of order, so any of the matches may be wrong.
                return
        for other in others:
            if other not in self._taken:
                self._renumbered.add(scope)
                yield found | {path: other}

    def child_key(self, key: str) -> str:
        """Returns the earlier key of the child task that the one at `key` continues, or `-` if there is none."""
        return self._step(key).get(key, "-")

    def _is_accounted_for(self, old: str, key: str) -> bool:
        """Returns whether the side effects at the earlier key `old` cannot be what the call at `key` repeats."""
        around = [old, *enclosing_keys(old)]
        if any(each in self._taken and each in self._finished for each in around):
            return True
        if not self._has_changed and branch_of(key) in self._matches and _are_concurrent(key, old):
            return True
        # A step that has been continued may need fewer tries than before.
        entered = {self._matches.get(each) for each in enclosing_keys(key)}
        return any(
            (header := self._signatures.get(each)) and header.kind == "try" and f"{each}." not in self._taken
            for each in around
            if (step := branch_of(each)[:-1]) in self._taken and step not in entered
        )

    def _is_new(self, key: str, header: EffectSignature) -> bool:
        """Returns whether a call has no match, and nobody has agreed to repeat it."""
        return key not in self._matches and header.name not in self._carried.repeatable

    def may_repeat_other_task(self, key: str, header: EffectSignature) -> bool:
        """Returns whether this call may repeat one of another task, which only the gateway can tell for sure."""
        return self._run_has_earlier_calls and header.kind in COMPARED_ACROSS_TASKS and self._is_new(key, header)

    def may_repeat(self, key: str, header: EffectSignature) -> bool:
        """Returns whether running this call may repeat side effects of the earlier run that nothing has reused."""
        if header.kind == "try" or not self._is_new(key, header):
            return False
        return (fingerprint := header.fingerprint) in self._made_elsewhere or any(
            not self._is_accounted_for(old, key) for old in self._made_at.get(fingerprint, ())
        )

    def unmatched_calls(self, key: str) -> list[str]:
        """Returns the calls that the child task at `key` must not make without a match.

        A child that continues none may be an earlier child with other arguments, so no function is exempt for it.
        """
        is_continued = self.child_key(key) != "-"
        found = (
            call if is_continued else f"{call.partition(':')[0]}:"
            for old, calls in self._for_children.items()
            if old not in self._taken and not self._is_accounted_for(old, key)
            for call in calls
        )
        return [*dict.fromkeys([*self._inherited, *islice(found, UNMATCHED_CALLS)])][:UNMATCHED_CALLS]
