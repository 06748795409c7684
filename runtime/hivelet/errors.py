"""Defines Hivelet's exceptions and failure reasons, and the functions that word error messages."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from heapq import nlargest
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_MOST_COMPARED, _WORD_CHARACTERS = 5_000, 100


class Reason(StrEnum):
    """Lists the failure reasons that Hivelet itself uses. A pod or a user's code may use any other single word."""

    ACTION_LIMIT = "ActionLimit"
    AGENT_ERROR = "AgentError"
    AGENT_REMOVED = "AgentRemoved"
    BUDGET_EXCEEDED = "BudgetExceeded"
    CANCELED = "Canceled"
    CHECK_FAILED = "CheckFailed"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    DENIED = "Denied"
    EMPTY_REPLY = "EmptyReply"
    INSTALL_FAILED = "InstallFailed"
    INVALID_CODE = "InvalidCode"
    INVALID_DOCUMENT = "InvalidDocument"
    INVALID_INPUT = "InvalidInput"
    INVALID_OUTPUT = "InvalidOutput"
    INVALID_PLAN = "InvalidPlan"
    JOURNAL_MISMATCH = "JournalMismatch"
    MAX_TOKENS = "MaxTokens"
    MODEL_ERROR = "ModelError"
    MODEL_REFUSED = "ModelRefused"
    NO_MODEL = "NoModel"
    NO_ROUTE = "NoRoute"
    NOT_FOUND = "NotFound"
    NOT_RECORDED = "NotRecorded"
    OUTCOME_UNKNOWN = "OutcomeUnknown"
    PRICE_UNKNOWN = "PriceUnknown"
    QUEUE_FULL = "QueueFull"
    RATE_LIMITED = "RateLimited"
    SECRET_MISSING = "SecretMissing"
    SERVER_FAILED = "ServerFailed"
    STORE_FULL = "StoreFull"
    SUSPENDED = "Suspended"
    TIMEOUT = "Timeout"
    TOO_LARGE = "TooLarge"
    TOOL_ERROR = "ToolError"
    TURN_LIMIT = "TurnLimit"
    UNAVAILABLE = "Unavailable"
    WORKER_LOST = "WorkerLost"


NO_VALID_REPLY = (Reason.INVALID_OUTPUT, Reason.EMPTY_REPLY, Reason.MAX_TOKENS)
"""The reasons that mean that the model was reachable, but returned nothing usable."""
TEMPORARY = (
    *(Reason.AGENT_ERROR, Reason.MODEL_ERROR, Reason.EMPTY_REPLY, Reason.TOOL_ERROR),
    *(Reason.TIMEOUT, Reason.UNAVAILABLE, Reason.WORKER_LOST),
)
"""The reasons after which another try of the same work may succeed."""


class HiveletError(Exception):
    """The base class of Hivelet's errors. It has a one-word `reason`, and a `message` that says what to do.

    Raise it to fail a task with a reason of your own, as in `HiveletError("OutOfStock", "None left.")`.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = str(reason)
        self.message = message

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class TaskFailed(HiveletError):
    """Raised when a task that you started has failed. `reason` is the reason for which that task failed."""


class TimedOut(HiveletError, TimeoutError):
    """Raised when a step or a wait takes longer than its own `timeout`."""


class BadValue(HiveletError, ValueError):
    """Raised when an argument of a library function, or a file that the function reads, is invalid."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_INPUT, message)
        self.args = (message,)


def first_of(error: BaseException) -> BaseException:
    """Returns the first exception inside any exception groups that task groups have wrapped around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _most_alike(word: str, choices: list[str]) -> list[str]:
    pairs = set(pairwise(word))
    return nlargest(50, choices, key=lambda each: len(pairs.intersection(pairwise(each))) / (len(each) + len(word) + 1))


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence to follow "There is no `word`." It names the closest choice, or else lists the choices."""
    known = sorted(choices)
    # A comparison's time grows with the product of the two lengths, and a caller may control both, so both are capped.
    near = [each for each in known[:_MOST_COMPARED] if len(each) <= _WORD_CHARACTERS]
    if len(word) <= _WORD_CHARACTERS and (close := get_close_matches(word, _most_alike(word, near), n=1)):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(known[:20])}." if known else "There are none."


def error_summary(error: "ValidationError") -> str:
    """Returns a one-line summary of a Pydantic validation error, with the first ten problems."""
    if error.error_count() > 1_000:
        return f"it has {error.error_count():,} mistakes"
    found = [
        ": ".join(filter(None, [".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")]))
        for each in error.errors()[:10]
    ]
    return "; ".join(found).removesuffix(".")


def cannot_listen(port: int, error: OSError) -> HiveletError:
    message = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another `--port`."
    return HiveletError(Reason.INVALID_INPUT, message)
