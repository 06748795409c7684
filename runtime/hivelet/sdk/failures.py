"""Exceptions into the journal, and out of it again."""

import importlib
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from hivelet.errors import HiveletError, Reason
from hivelet.link.records import Failure
from hivelet.values import Json, as_json

_CAPS = (Reason.TURN_LIMIT, Reason.BUDGET_EXCEEDED)


def describe(error: BaseException) -> Failure:
    """An exception as a task's failure."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, HiveletError):
        return Failure.of(error.reason, error.message)
    return Failure.of(Reason.AGENT_ERROR, " ".join(line.strip() for line in traceback.format_exception_only(error)))


def with_partial(error: Exception, partial: Json) -> Exception:
    """Where a cap ended the work, the error carries what there was to show."""
    if isinstance(error, HiveletError) and error.reason in _CAPS and partial:
        with suppress(HiveletError):
            vars(error)["_partial"] = as_json(partial, "The partial result")
    return error


def partial_of(error: BaseException) -> Json:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return vars(error).get("_partial")


def users_traceback(error: BaseException) -> str:
    """Without the frames of Hivelet and of the import system."""
    ours = (f"{Path(__file__).parents[1]}/", importlib.__file__, "<frozen")
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(ours)]
    return "".join(summary.format()).strip()


def pack(error: BaseException) -> Failure:
    try:
        args = as_json(error.args, "An exception")
    except HiveletError:
        args = [Failure.of(Reason.AGENT_ERROR, str(error)).message]
    kind = type(error)
    return describe(error).model_copy(update={"exception": f"{kind.__module__}:{kind.__qualname__}", "args": args})


def unpack(failure: Failure) -> Exception:
    """The same class with the same `args`, where that class is already loaded. Nothing is imported or called."""
    module, _, name = (failure.exception or "").partition(":")
    kind: object = sys.modules.get(module)
    for part in name.split("."):
        kind = getattr(kind, part, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(TypeError):
            error = kind.__new__(kind)
            error.args = tuple(failure.args)
            if isinstance(error, HiveletError):
                error.reason, error.message = failure.reason, failure.message
            return error
    return HiveletError(failure.reason, failure.message)
