"""Compares a run's result with what its case expects."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from hivelet.base.schemas import value_problem
from hivelet.base.values import Json, as_text, digest, whole_numbers
from hivelet.capabilities.replies import unfenced
from hivelet.evaluation.cases import Expectation
from hivelet.evaluation.tables import iso_dates
from hivelet.resources.spec.tools import covers

_SHOWN_CHARACTERS = 200
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")


def shown(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _plain(text: str) -> str:
    """Evens out what looks the same, such as a no-break space, or an accent that is a character of its own."""
    return unicodedata.normalize("NFKC", text)


def _as_data(value: Json) -> Json:
    """Returns the data that a text spells, as JSON or as a spreadsheet writes it. Anything else stays as it is."""
    if isinstance(value, str):
        text = unfenced(value).strip()
        text = text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text
        with suppress(ValueError, RecursionError):
            return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    return value


def _equals(result: Json, expected: Json) -> bool:
    if isinstance(result, str) and isinstance(expected, str):
        return _plain(result).strip() == _plain(expected).strip()
    # The values are compared by digest, because `True == 1` in Python.
    return digest(whole_numbers(_as_data(result))) == digest(whole_numbers(_as_data(expected)))


def _texts(value: Json) -> Iterator[str]:
    """Yields a value as text, and then each text in it, where its quotes and line breaks are not escaped."""
    yield as_text(value)
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(child)


def mistakes(expect: Expectation, result: Json, calls: Sequence[str], *, from_table: bool = False) -> Iterator[str]:
    """Yields a sentence for each expectation that a completed run does not meet, except for `judge`.

    In a table, a date also stands for the ISO date that a spreadsheet has rewritten.
    """

    def forms(expected: Json) -> list[Json]:
        dates = iso_dates(expected) if from_table and isinstance(expected, str) else ()
        return [expected, *(dates if len(dates) == 1 else ())]

    if expect.equals is not None and not any(_equals(result, each) for each in forms(expect.equals)):
        yield f"Expected {shown(expect.equals)}, and got {shown(result)}."
    whole = "\0".join(_plain(text).casefold() for text in _texts(result)) if expect.contains else ""
    if lacking := [
        part for part in expect.contains if not any(_plain(each).casefold() in whole for each in forms(part))
    ]:
        yield f"{shown(result)} does not contain {' or '.join(map(shown, lacking))}."
    schema = expect.json_schema
    if schema is not None and value_problem(schema, result) and (problem := value_problem(schema, _as_data(result))):
        yield f"The result does not fit the schema: {problem}."
    made = ", ".join(dict.fromkeys(calls)) or "no tool"
    if uncalled := [tool for tool in expect.calls or () if not any(covers([tool], call) for call in calls)]:
        yield f"Expected a call of {', '.join(uncalled)}, and it called {made}."
    if expect.calls == [] and calls:
        yield f"Expected no tool call, and it called {made}."
