"""Defines the entries of a task's trace, which shows what its tool calls and model calls were given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hivelet.protocol.base import Record
from hivelet.protocol.journal import Failure

SUMMARY_CHARACTERS = 200


class CallSummary(Record):
    name: str
    arguments: str
    """The start of the arguments' JSON."""
    is_tool: bool = True


class AttemptStart(Record):
    """Describes one attempt at a model call, which is one request to a provider."""

    key: str
    model: str
    prompt: str = ""
    """The last link of the prompt's chain of messages. An embedding has none."""
    offer: str = ""
    """The digest of the `ModelOffer`."""
    is_withheld: bool = False
    """Whether the content of the conversation's denied turns was left out."""
    notes: list[str] = []


class AttemptEnd(Record):
    written: int | None = None
    """The number of output tokens."""
    error: Failure | None = None


@dataclass(frozen=True)
class TracedAttempt:
    """Holds an attempt that is about to start, and the contents that it names and the trace does not have yet."""

    start: AttemptStart
    contents: Mapping[str, bytes] = field(default_factory=dict)
