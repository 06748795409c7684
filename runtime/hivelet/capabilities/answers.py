"""Checks a model's answer without knowing the right one: against its source, and against another answer."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from hivelet.base.values import Json, as_text

SHORT_WORDS = 6
"""A text of up to this many words counts as a value. A longer one is prose, which no two answers word alike."""
_SHORT_CHARACTERS, _LABEL_WORDS = 120, 2
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d{1,3}(?:[ '\u2019]\d{3}){1,6}(?:[.,]\d{1,20})?|\d{1,30}(?:[.,]\d{1,20}){0,6}")
_LAST_NUMBER = re.compile(r"(?:(?<![\w)])-)?\d{1,30}(?:,\d{3}){0,6}(?:\.\d{1,20})?")
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d")
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
).split()


def _folded(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))


def _is_short(text: str) -> bool:
    return len(text) <= _SHORT_CHARACTERS and len(_WORD.findall(text)) <= SHORT_WORDS


def _leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _numbers(text: str) -> set[Decimal]:
    """Returns every number that a text may mean, with either a point or a comma as the decimal mark."""
    words = set(_WORD.findall(text))
    found = {Decimal(0), Decimal(1), *(Decimal(value) for value, word in enumerate(_NUMBER_WORDS) if word in words)}
    for written in set(_NUMBER.findall(text)):
        joined = re.sub(r"[^\d.,]", "", written)
        for reading in (joined.replace(",", ""), joined.replace(".", "").replace(",", "."), *re.split(r"\D", written)):
            with suppress(InvalidOperation):
                found.add(Decimal(reading))
    # A percentage is often asked for as a fraction.
    return found | {each / 100 for each in found} if re.search("%|per ?cent", text) else found


def _offered(schema: Json) -> Iterator[Json]:
    """Yields the values that a schema itself offers."""
    if isinstance(schema, dict | list):
        for key, child in schema.items() if isinstance(schema, dict) else enumerate(schema):
            yield from _leaves(child) if key in ("enum", "const", "default") else _offered(child)


def has_unsourced_value(answer: Json, source: str, schema: Json) -> bool:
    """Returns whether an answer has a number or a short text that neither its source nor its schema has.

    Dates and times are left out, because a right answer often writes them in another form.
    """
    text = _folded(" ; ".join([source, *map(as_text, _offered(schema))]))
    numbers = _numbers(text)
    for value in _leaves(answer):
        if isinstance(value, str) and _is_short(value) and not _DATE_OR_TIME.match(value):
            if any(word not in text and word.lstrip("0") not in text for word in _WORD.findall(_folded(value))):
                return True
        elif type(value) in (int, float) and abs(Decimal(str(value))) not in numbers:
            return True
    return False


def comparable(answer: Json) -> Json:
    """Returns an answer without its prose, its capitals and its punctuation, so that equal answers compare equal."""
    if isinstance(answer, dict):
        return {key: comparable(child) for key, child in answer.items() if child is not None}
    if isinstance(answer, list):
        return list(map(comparable, answer))
    if isinstance(answer, str):
        return " ".join(_WORD.findall(_folded(answer))) if _is_short(answer) else None
    return answer


def is_label(text: str) -> bool:
    """Returns whether a whole answer is so short that two right answers would have the same words."""
    return len(text) <= _SHORT_CHARACTERS and len(_WORD.findall(text)) <= _LABEL_WORDS


def mentions(text: str, label: str) -> bool:
    return f" {comparable(label)} " in f" {' '.join(_WORD.findall(_folded(text)))} "


def has_values(answer: Json) -> bool:
    """Returns whether the result of `comparable` has anything left to compare."""
    return any(value is not None for value in _leaves(answer))


def last_number(text: str, question: str = "") -> float | None:
    """Returns an answer's last number. In "21 days in 3 weeks" that is 21, if the question has the 3."""
    ending, given = re.split(r"[.!?]\s|\n", text.strip())[-1], set(_LAST_NUMBER.findall(question))
    new = [each for each in _LAST_NUMBER.findall(ending) if each not in given]
    found = new or _LAST_NUMBER.findall(text)
    return float(found[-1].replace(",", "")) if found else None
