"""A rule's `when`, in CEL."""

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
"""What can repeat work, or make a value that is larger than its input."""
_SEARCH_FOR_VARIABLE = re.compile(r"\b(matches|contains|indexOf|lastIndexOf)\b(?!\s*\(\s*[rR]?\0+\s*\))")
_REPEAT = re.compile(r"\{[0-9,]+\}|\\[pP]")
_FIELD = re.compile(r"(?<![\w.])(\w+)\.\??(\w+)\b(?!\s*\()")


class BadCondition(Exception):
    def __init__(self, problem: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"At line {line}, column {column}: {problem}")


class Undecidable(Exception):
    """The condition is neither true nor false."""


@cache
def _environment() -> cel.Env:
    mapping = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {
        name: cel.Type.STRING if name in ("action", "agent", "tool", "text") else mapping for name in Facts.model_fields
    }
    return cel.NewEnv(variables=variables, extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()])


@lru_cache(maxsize=10_000)
def compiled(source: str) -> cel.Expression:
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        if found := re.search(r"<input>:(\d+):(\d+): (.*?)( \(in container ''\))?$", str(error), re.MULTILINE):
            raise BadCondition(f"{found[3]}.", int(found[1]), int(found[2])) from None
        raise BadCondition(str(error)) from None
    if (kind := expression.return_type()) not in (cel.Type.BOOL, cel.Type.DYN):
        raise BadCondition(f"this gives a value of type {kind.name().lower()}, not true or false.")
    bare = _LITERAL.sub(lambda text: re.sub(".", " ", text[0]), source)
    # CEL takes any key of a map, and a misspelt one would deny every action that reaches it.
    known = {name: own for name, own in fields().items() if not re.search(rf"{_BINDS}{name}\s*,", bare)}
    for use in _FIELD.finditer(bare):
        if use[1] in known and use[2] not in known[use[1]]:
            raise _at(source, use.start(2), f"`{use[1]}` has no field `{use[2]}`. {suggest(use[2], known[use[1]])}")
    # So would a pattern, which CEL compiles only when it is used.
    for text in _LITERAL.finditer(source):
        if re.search(r"\.matches\(\s*$", source[: text.start()]) and source[text.end() :].lstrip().startswith(")"):
            tried = _environment().compile(f'"".matches({text[0]})').eval()
            if tried.type() == cel.Type.ERROR:
                raise _at(source, text.start(), f"this is no RE2 pattern ({tried.value().partition(': ')[2]}).")
    return expression


@lru_cache(maxsize=10_000)
def is_linear(source: str) -> bool:
    """Whether its work is surely in proportion to its length times the size of the facts, at most."""
    bare = _LITERAL.sub(lambda text: "\0" if text[0][0] != "/" else " ", source)
    if _COSTLY.search(bare) or _SEARCH_FOR_VARIABLE.search(bare):
        return False
    # A counted repeat or a class of Unicode makes a pattern far larger than its text, and an escape could hide one.
    return "matches" not in bare or not (_REPEAT.search(source) or re.search(r"\\[uUxX0-9]|\\\\[pP]", source))


@lru_cache(maxsize=10_000)
def variables(source: str) -> frozenset[str]:
    """Those that it may read."""
    return frozenset(Facts.model_fields).intersection(re.findall(r"[A-Za-z_]+", source))


def _at(source: str, offset: int, problem: str) -> BadCondition:
    lines = source[:offset].split("\n")
    return BadCondition(problem, len(lines), len(lines[-1]) + 1)


@lru_cache(maxsize=10_000)
def _together(sources: tuple[str, ...]) -> cel.Expression | None:
    """The list of their values. Each must compile alone, or it could reach past its brackets."""
    try:
        for source in sources:
            compiled(source)
        return _environment().compile("[" + ",".join(f"({source}\n)" for source in sources) + "]")
    except (BadCondition, RuntimeError):
        return None


def _whole(value: Json) -> Json:
    """The library ends a string at its first NUL, which would hide the rest from a rule."""
    if isinstance(value, str):
        return value.replace("\0", "\N{REPLACEMENT CHARACTER}")
    if isinstance(value, dict):
        return {_whole(key): _whole(child) for key, child in value.items()}
    return [_whole(child) for child in value] if isinstance(value, list) else value


class Conditions:
    """One action, put to many conditions."""

    def __init__(self, facts: Mapping[str, Json]) -> None:
        self._facts = facts

    @cached_property
    def _activation(self) -> cel.Activation:
        return _environment().Activation(_whole(self._facts))

    def not_false(self, sources: tuple[str, ...]) -> Iterator[int]:
        """The indexes of those that may hold. Most of an evaluation's cost is fixed, so they go in batches."""
        for start in range(0, len(sources), _BATCH):
            batch = sources[start : start + _BATCH]
            values = None
            # The library raises SystemError for a list that holds a type which Python lacks.
            with suppress(RuntimeError, SystemError):
                together = _together(batch)
                values = together and together.eval(self._activation).plain_value()
            # One error spoils the whole list.
            known = values if isinstance(values, list) else batch
            yield from (start + index for index, value in enumerate(known) if value is not False)

    def holds(self, source: str) -> bool:
        try:
            result = compiled(source).eval(self._activation)
            value: Any = result.value()
        except (BadCondition, RuntimeError, SystemError) as error:
            raise Undecidable(str(error)) from None
        # An error is returned, not raised, and its value is a truthy string.
        if value is True or value is False:
            return bool(value)
        raise Undecidable(value.partition(": ")[2] if result.type() == cel.Type.ERROR else "it is not true or false")


def evaluated(sources: tuple[str, ...], facts: Mapping[str, Json]) -> dict[int, str | None]:
    """The indexes of the conditions that are not false. One that is not true either comes with the cause."""
    conditions, found = Conditions(facts), dict[int, str | None]()
    for index in conditions.not_false(sources):
        try:
            if conditions.holds(sources[index]):
                found[index] = None
        except Undecidable as error:
            found[index] = str(error)[:200]
    return found
