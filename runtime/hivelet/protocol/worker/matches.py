"""Defines the requests with which a retry's task relates its calls to those of the earlier run."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from hivelet.protocol.worker.effects import Effect

CarriedKey = Annotated[str, Field(max_length=1_024)]


class RecordMatches(Effect):
    """Stores what the effect at `key` takes over from the earlier run. It adds nothing to the journal itself."""

    op: Literal["matched"] = "matched"
    matches: dict[CarriedKey, CarriedKey] = Field({}, max_length=1_024)
    """The matches to add to `Assignment.matches`."""
    stopped: bool = False
    """Whether the task stops here, because the effect may repeat a call that the earlier run finished."""


class Unreused(StrEnum):
    NONE = "none"
    PENDING = "pending"
    """The task that made the call has not reused it yet, and still may."""
    LEFT = "left"
    """That task has ended without reusing it."""


class FindUnreusedCall(Effect):
    """Asks whether a task of the earlier run that ran another function finished the call at `key`.

    It adds nothing to the journal. The outcome's value is an `Unreused`.
    """

    op: Literal["unreused"] = "unreused"
    function: str = Field(max_length=8)
    """The `function_id` of the task that asks."""
