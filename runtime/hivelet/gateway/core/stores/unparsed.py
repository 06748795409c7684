"""Reads a journal that is only forwarded, without parsing its values. A full one could take a gigabyte if parsed."""

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from hivelet.base.json.verbatim import Verbatim
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.gateway.storage.database import pairs
from hivelet.protocol.journal import EffectSignature, JournalEntry, Outcome

_START = b'{"value":'
_SMALL_BYTES = 1024


class _OtherFields(BaseModel):
    """Detects whether an outcome has any field besides its value."""

    error: object = None
    files: object = None
    text: object = None


async def _outcome(stored: bytes) -> Outcome:
    if len(stored) < _SMALL_BYTES:
        return await Outcome.from_stored(stored)
    if stored.startswith(_START) and not _OtherFields.model_validate_json(stored).model_fields_set:
        return Outcome(value=Verbatim().fill(stored[len(_START) : -1]))
    parsed = await Outcome.from_stored(stored)
    return parsed.model_copy(update={"value": Verbatim().fill(to_json(parsed.value))})


async def unparsed_journal(headers: list[bytes], answers: list[bytes]) -> dict[str, JournalEntry]:
    """Returns a journal in which each large value is a `Verbatim`. It empties `answers`, so no value is held twice."""
    outcomes, journal = pairs(answers), {}
    answers.clear()
    for key, header in pairs(headers).items():
        stored = outcomes.pop(key, None)
        outcome = await _outcome(stored) if stored else None
        journal[key] = JournalEntry(header=EffectSignature.model_validate_json(header), outcome=outcome)
        await yield_if_slow()
    return journal


def parsed(value: Json) -> Json:
    """Returns the value itself, also if it was left unparsed."""
    return from_json(value.json) if isinstance(value, Verbatim) else value
