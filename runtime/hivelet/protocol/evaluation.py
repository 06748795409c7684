"""Defines the messages that `hivelet eval` and `hivelet runs save` exchange with the gateway."""

from typing import Any

from hivelet.errors import Reason
from hivelet.protocol.base import Record
from hivelet.protocol.journal import Failure
from hivelet.protocol.tasks import RecordedCall

OUTAGES = (
    *(Reason.MODEL_ERROR, Reason.NO_MODEL, Reason.PRICE_UNKNOWN, Reason.SECRET_MISSING, Reason.SERVER_FAILED),
    *(Reason.UNAVAILABLE, Reason.WORKER_LOST, Reason.STORE_FULL, Reason.QUEUE_FULL, Reason.RATE_LIMITED),
    *(Reason.INSTALL_FAILED, Reason.AGENT_REMOVED, Reason.SUSPENDED),
)
"""The reasons that say nothing about how good an agent is, because it did not get to do its work."""


class Trial(Record):
    """Asks for one run of a case. It is sent as the `input` of a `NewRun`."""

    input: dict[str, Any]
    model: str = ""
    recorded: list[RecordedCall] | None = None
    """The recording that makes the run a dry one."""
    is_judging: bool = False


class TrialFacts(Record):
    """Holds what a run's journals say about it."""

    calls: list[str]
    """The tool of each call that reached its tool."""
    unrecorded: list[str]
    """The tool of each call that a dry run had no answer to."""
    outage: Failure | None
    """The first outage that any task met, even if the run went on."""


class SavedRun(Record):
    """Holds what it takes to repeat a run as a case."""

    input: dict[str, Any]
    task: str | None
    files: list[str]
    recorded: list[RecordedCall]
    notes: list[str]
    """Sentences on what the case cannot hold."""
