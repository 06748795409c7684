"""Compiles and evaluates a rule's `when` condition, which is written in CEL."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import Any

import cel_expr_python.cel as cel
import cel_expr_python.ext.ext_optional as ext_optional
import cel_expr_python.ext.ext_strings as ext_strings

from hivelet.base.values import Json
from hivelet.errors import suggest
from hivelet.guardian.facts import Facts, fields

_BATCH = 20
_LITERAL = re.compile(r"""(?s)[rR](\"{3}|'{3}|["']).*?\1|(\"{3}|'{3}|["'])(?:\\.|[^\\])*?\2|//[^\n]*""")
_BINDS = r"\.(all|exists|exists_one|map|filter|optMap|optFlatMap)\(\s*"
_COSTLY = re.compile(r"\b(all|exists|exists_one|map|filter|optMap|optFlatMap|replace|join|split|format|quote)\b|[+{]")
"""Matches the operations that can repeat work, or make a value that is larger than their input."""
_SEARCH_FOR_VARIABLE = re.compile(r"\b(matches|contains|indexOf|lastIndexOf)\b(?!\s*\(\s*[rR]?\0+\s*\))")
_REPEAT = re.compile(r"\{[0-9,]+\}|\\[pP]")
_FIELD = re.compile(r"(?<![\w.])(\w+)\.\??(\w+)\b(?!\s*\()")


class BadCondition(Exception):
    """Reports a condition that does not compile, with the position of the error."""

    def __init__(self, problem: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"At line {line}, column {column}: {problem}")


class Undecidable(Exception):
    """Reports that a condition evaluated to neither true nor false."""


@cache
def _environment() -> cel.Env:
    mapping = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {
        name: cel.Type.STRING if name in ("action", "agent", "tool", "text") else mapping for name in Facts.model_fields
    }
    return cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()])


@lru_cache(maxsize=10_000)
def compiled(source: str) -> cel.Expression:
    """Returns the compiled condition. Raises `BadCondition` if it is invalid or could never be evaluated."""
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        if found := re.search(r"<input>:(\d+):(\d+): (.*?)( \(in container ''\))?$", str(error), re.MULTILINE):
            raise BadCondition(f"{found[3]}.", int(found[1]), int(found[2])) from None
        raise BadCondition(str(error)) from None
    if (kind := expression.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
        raise BadCondition(f"this gives a value of type {kind.name().lower()}, not true or false.")
    bare = _LITERAL.sub(lambda text: re.sub(".", " ", text[0]), source)
    # CEL accepts any key of a map, and a misspelt key would deny every action that reaches it.
    known = {name: own for name, own in fields().items() if not re.search(rf"{_BINDS}{name}\s*,", bare)}
    for use in _FIELD.finditer(bare):
        if use[1] in known and use[2] not in known[use[1]]:
            raise _at(source, use.start(2), f"`{use[1]}` has no field `{use[2]}`. {suggest(use[2], known[use[1]])}")
    # An invalid regular expression would do the same, because CEL compiles it only when it is used.
    for text in _LITERAL.finditer(source):
        if re.search(r"\.matches\(\s*$", source[: text.start()]) and source[text.end() :].lstrip().startswith(")"):
            trial = _environment().compile(f'"".matches({text[0]})').eval()
            if trial.type() == cel.Type.ERROR:
                raise _at(source, text.start(), f"this is no RE2 pattern ({trial.value().partition(': ')[2]}).")
    return expression


@lru_cache(maxsize=10_000)
def is_linear(source: str) -> bool:
    """Returns whether the condition's work is certain to grow at most with its length times the facts' size."""
    bare = _LITERAL.sub(lambda text: "\0" if text[0][0] != "/" else " ", source)
    if _COSTLY.search(bare) or _SEARCH_FOR_VARIABLE.search(bare):
        return False
    # A counted repeat or a Unicode class makes a pattern far larger than its text, and an escape could hide either.
    return "matches" not in bare or not (_REPEAT.search(source) or re.search(r"\\[uUxX0-9]|\\\\[pP]", source))


@lru_cache(maxsize=10_000)
def variables(source: str) -> frozenset[str]:
    """Returns the variables that the condition may read."""
    return frozenset(Facts.model_fields).intersection(re.findall(r"[A-Za-z_]+", source))


def _at(source: str, offset: int, problem: str) -> BadCondition:
    lines = source[:offset].split("\n")
    return BadCondition(problem, len(lines), len(lines[-1]) + 1)


@lru_cache(maxsize=10_000)
def _compiled_batch(sources: tuple[str, ...]) -> cel.Expression | None:
    """Compiles one expression that evaluates to the list of the conditions' values, or returns None.

    Each condition must also compile alone, because it could otherwise escape from its brackets.
    """
    try:
        for source in sources:
            compiled(source)
        return _environment().compile("[" + ",".join(f"({source}\n)" for source in sources) + "]")
    except (BadCondition, RuntimeError):
        return None


def _without_nul(value: Json) -> Json:
    """Replaces each NUL in the value's strings. The CEL library ends a string at a NUL, which would hide the rest."""
    if isinstance(value, str):
        return value.replace("\0", "\N{REPLACEMENT CHARACTER}")
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(child) for key, child in value.items()}
    return [_without_nul(child) for child in value] if isinstance(value, list) else value


class Conditions:
    """Evaluates many conditions against the facts of one action."""

    def __init__(self, facts: Mapping[str, Json]) -> None:
        self._facts = facts

    @cached_property
    def _activation(self) -> cel.Activation:
        return _environment().Activation(_without_nul(self._facts))

    def not_false(self, sources: tuple[str, ...]) -> Iterator[int]:
        """Yields the indexes of the conditions that may be true.

        They are evaluated in batches, because most of an evaluation's cost is fixed.
        """
        for start in range(0, len(sources), _BATCH):
            batch = sources[start : start + _BATCH]
            values = None
            # The library raises SystemError for a list that holds a type which Python lacks.
            with suppress(RuntimeError, SystemError):
                together = _compiled_batch(batch)
                values = together and together.eval(self._activation).plain_value()
            # An error in one condition makes the whole list an error, and then every condition in the batch may be
            # true.
            known = values if isinstance(values, list) else batch
            yield from (start + index for index, value in enumerate(known) if value is not False)

    def holds(self, source: str) -> bool:
        try:
            result = compiled(source).eval(self._activation)
            value: Any = result.value()
        except (BadCondition, RuntimeError, SystemError) as error:
            raise Undecidable(str(error)) from None
        # The library returns an error instead of raising it, and the error's value is a truthy string.
        if value is True or value is False:
            return bool(value)
        raise Undecidable(value.partition(": ")[2] if result.type() == cel.Type.ERROR else "it is not true or false")


def evaluated(sources: tuple[str, ...], facts: Mapping[str, Json]) -> dict[int, str | None]:
    """Returns the conditions that are not false, by index.

    The value is None for a true condition, and the cause for one that could not be evaluated.
    """
    conditions, found = Conditions(facts), dict[int, str | None]()
    for index in conditions.not_false(sources):
        try:
            if conditions.holds(sources[index]):
                found[index] = None
        except Undecidable as error:
            found[index] = str(error)[:200]
    return found
