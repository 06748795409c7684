"""Exceptions into the journal, and out of it again."""

import asyncio
import copy
import importlib
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import PydanticCustomError

from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason, first_of
from hivelet.protocol.journal import Failure
from hivelet.sdk.runtime.redaction import redacted

OUR_FILES = (f"{Path(__file__).parents[2]}/", f"{Path(asyncio.__file__).parent}/", importlib.__file__, "<frozen")
_ATTRIBUTE_BYTES = 64 * 1024
_CAPS = (Reason.TURN_LIMIT, Reason.BUDGET_EXCEEDED, Reason.ACTION_LIMIT, Reason.MAX_TOKENS)


def describe(error: BaseException) -> Failure:
    """An exception as a task's failure."""
    error = first_of(error)
    if isinstance(error, HiveletError):
        return Failure.of(error.reason, redacted(error.message))
    return Failure.of(Reason.AGENT_ERROR, redacted(" ".join(map(str.strip, traceback.format_exception_only(error)))))


def with_partial(error: Exception, partial: Json) -> Exception:
    """Where a cap ended the work, the error carries what there was to show."""
    if isinstance(error, HiveletError) and error.reason in _CAPS and partial:
        with suppress(HiveletError):
            vars(error)["_partial"] = as_json(partial, "The partial result")
    return error


def partial_of(error: BaseException) -> Json:
    return vars(first_of(error)).get("_partial")


def users_traceback(error: BaseException) -> str:
    """Without the frames of Hivelet, of asyncio and of the import system."""
    # A step's exception is raised again as a copy, whose cause is the one with the frames.
    while error.__cause__ and isinstance(error, type(error.__cause__)) and str(error) == str(error.__cause__):
        error = error.__cause__
    parts = [summary := traceback.TracebackException.from_exception(error)]
    for part in parts:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(OUR_FILES)]
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(summary.format()).strip()


def _small(value: object) -> Json:
    return as_json(value, "An exception", most=_ATTRIBUTE_BYTES)


def _outline(error: BaseException) -> dict[str, Json]:
    kind, text = type(error), Failure.of(Reason.AGENT_ERROR, str(error)).message
    outline: dict[str, Json] = {"class": f"{kind.__module__}:{kind.__qualname__}", "text": text, "args": [text]}
    with suppress(HiveletError):
        outline["args"] = _small(error.args)
    own = {name: getattr(error, name) for name in ("errno", "strerror", "filename", "msg") if hasattr(error, name)}
    outline["attributes"] = {}
    for name, value in (own | vars(error)).items():
        with suppress(HiveletError):
            outline["attributes"] |= {} if value is None else {name: _small(value)}
    if isinstance(error, BaseExceptionGroup):
        outline |= {"title": error.message, "members": [pack(each).model_dump() for each in error.exceptions[:20]]}
    if isinstance(error, ValidationError):
        lines = error.errors(include_url=False, include_input=False, include_context=False)[:20]
        outline |= {"title": error.title, "lines": as_json(lines, "An exception")}
    return outline


def pack(error: BaseException) -> Failure:
    return describe(error).model_copy(update={"raised": _outline(error)})


def _loaded(name: str) -> object:
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return found


def _blank(kind: type[Exception], outline: dict[str, Json]) -> Exception:
    if "members" in outline:
        return ExceptionGroup(outline["title"], [unpack(Failure(**each)) for each in outline["members"]])
    if "lines" in outline:
        lines: Json = [
            {"type": PydanticCustomError(each["type"], each["msg"]), "loc": tuple(each["loc"]), "input": None}
            for each in outline["lines"]
        ]
        return ValidationError.from_exception_data(outline["title"], lines, hide_input=True)
    error = kind.__new__(kind)
    error.args = tuple(outline["args"])
    return error


def _rebuilt(kind: type[Exception], outline: dict[str, Json]) -> Exception:
    error = _blank(kind, outline)
    for name, value in outline["attributes"].items():
        with suppress(AttributeError, TypeError):
            setattr(error, name, copy.copy(value))
    return error


def unpack(failure: Failure, known: type[Exception] | None = None) -> Exception:
    """An exception of the same class, if that is loaded, with its text. Nothing is imported, and no `__init__` runs."""
    outline = failure.raised or {}
    kind = known or _loaded(outline.get("class", ""))
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(Exception):
            if str(error := _rebuilt(kind, outline)) == outline["text"] or "title" in outline:
                return error
        with suppress(Exception):
            same = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
            return _rebuilt(type(kind.__name__, (kind,), {**same, "__str__": lambda _: outline["text"]}), outline)
    return HiveletError(failure.reason, failure.message)
