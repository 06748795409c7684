"""Converts exceptions to failures for the journal, and rebuilds the exceptions in a replay."""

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
_LIMIT_REASONS = (Reason.TURN_LIMIT, Reason.BUDGET_EXCEEDED, Reason.ACTION_LIMIT, Reason.MAX_TOKENS)


def describe(error: BaseException) -> Failure:
    """Converts an exception to a task's failure, with secrets redacted from its message."""
    error = first_of(error)
    if isinstance(error, HiveletError):
        return Failure.of(error.reason, redacted(error.message))
    return Failure.of(Reason.AGENT_ERROR, redacted(" ".join(map(str.strip, traceback.format_exception_only(error)))))


def with_partial(error: Exception, partial: Json, *, always: bool = False) -> Exception:
    """Attaches a partial result to an error if a limit ended the work, or `always`, and returns the error."""
    if isinstance(error, HiveletError) and (always or error.reason in _LIMIT_REASONS) and partial:
        with suppress(HiveletError):
            vars(error)["_partial"] = as_json(partial, "The partial result")
    return error


def partial_of(error: BaseException) -> Json:
    """Returns the partial result that is attached to an error, or None."""
    return vars(first_of(error)).get("_partial")


def users_traceback(error: BaseException) -> str:
    """Formats a traceback without the frames of Hivelet, asyncio and the import system."""
    # A step's exception is raised again as a copy. The original, which has the user's frames, is the copy's cause.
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
    """Converts an exception to a failure that has enough detail for `unpack` to rebuild the exception."""
    return describe(error).model_copy(update={"raised": _outline(error)})


def _find_loaded_class(name: str) -> object:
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
    """Rebuilds a packed exception, with the same class and text. It imports nothing, and runs no `__init__`.

    If the class is not loaded, it returns a `HiveletError`. `known` is the class, if the caller has it.
    """
    outline = failure.raised or {}
    kind = known or _find_loaded_class(outline.get("class", ""))
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(Exception):
            if str(error := _rebuilt(kind, outline)) == outline["text"] or "title" in outline:
                return error
        with suppress(Exception):
            same = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
            return _rebuilt(type(kind.__name__, (kind,), {**same, "__str__": lambda _: outline["text"]}), outline)
    return HiveletError(failure.reason, failure.message)
