"""Defines the entries of a task's journal, which record what was requested and how it ended."""

import re
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from pydantic import Field

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.base import LargeRecord, Record
from hivelet.protocol.files import Files

_MESSAGE_CHARACTERS = 4_000

T = TypeVar("T")


class Failure(Record):
    reason: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9]{0,63}$")
    message: str
    raised: dict[str, Any] | None = None
    """The exception that a step raised, stored so that a replay raises the same one."""
    is_outage: bool = Field(False, exclude_if=lambda is_outage: not is_outage)
    """Whether a tool's server gave no answer. A tool that answers with an error has the same reason."""

    @classmethod
    def of(cls, reason: str, message: str) -> Self:
        """Builds a valid failure from any text, by reducing the reason to one word and shortening a long message."""
        if len(message) > _MESSAGE_CHARACTERS:
            message = f"{message[: _MESSAGE_CHARACTERS // 2]} ... {message[-_MESSAGE_CHARACTERS // 2 :]}"
        word = "".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", reason))[:64] or Reason.AGENT_ERROR.value
        return cls(reason=word, message=message.encode(errors="backslashreplace").decode())

    def as_result(self) -> dict[str, Any]:
        """Returns what stands in the place of a result that a plan's task or item did not give."""
        return {"error": {"reason": self.reason, "message": self.message}}


class Outcome(LargeRecord):
    """Records how a task or an effect ended."""

    value: Any = None
    error: Failure | None = None
    files: Files = {}
    text: str | None = Field(None, exclude_if=lambda text: text is None)
    """The text that a remote tool returned, if its value does not already say the same."""

    @classmethod
    def failed(cls, reason: str, message: str) -> Self:
        return cls(error=Failure.of(reason, message))


class EffectSignature(Record):
    """Identifies the effect that was requested at a journal key. A replay must request the same one."""

    kind: str = Field(max_length=32)
    name: str = Field(max_length=200)
    digest: str = Field(max_length=64)

    @property
    def fingerprint(self) -> str:
        """A short hash of the whole signature."""
        return digest(self.kind, self.name, self.digest)[:16]

    def mismatch(self, found: "EffectSignature") -> HiveletError:
        """Returns the error for a replay that requested `found` where the journal has this signature."""
        other = "with other arguments" if (found.kind, found.name) == (self.kind, self.name) else "instead"
        return HiveletError(
            Reason.JOURNAL_MISMATCH,
            f"The journal has {self.kind} `{self.name}` here, and the replay asked for {found.kind} "
            f"`{found.name}` {other}. "
            "Either the code has changed, or a clock, randomness or a race needs a step of its own.",
        )


def key_order(key: str) -> list[str | int]:
    """Returns a sort key that compares the numbers in journal keys by value, so that `2` comes before `10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", key))]


def branch_of(key: str) -> str:
    """Returns the path of the branch that a key belongs to. A path is empty or ends with a dot."""
    return key[: key.rfind(".") + 1]


def enclosing_keys(key: str) -> Iterator[str]:
    """Yields the keys of the steps and asyncio tasks that a key is inside of, the innermost first."""
    while key := key.rpartition(".")[0]:
        yield key


def is_fork(key: str) -> bool:
    """Returns whether a key or a path names an asyncio task."""
    return key.removesuffix(".").rpartition(".")[2].startswith("t")


class JournalEntry(Record):
    header: EffectSignature
    outcome: Outcome | None = None
    """How the effect ended, or None while it is still waiting for its answer."""

    @property
    def is_finished(self) -> bool:
        """Says whether the effect succeeded. A sleep ends with a timeout, which counts as success."""
        slept = (self.header.kind, self.header.name) == ("wait", "sleep")
        return self.outcome is not None and (slept or not self.outcome.error)


def since_checkpoints(entries: dict[str, T], journal: dict[str, JournalEntry]) -> dict[str, T]:
    """Leaves out the entries that a checkpoint in `journal` has replaced, such as those that a retry had reused."""
    for first, checkpoint in journal.items():
        if checkpoint.header.kind == "checkpoint" and checkpoint.outcome:
            path, saved = branch_of(first), checkpoint.outcome.value
            own = {key: key.removeprefix(path).partition(".")[0] for key in entries if key.startswith(path)}
            old = {
                key for key, part in own.items() if int(part.lstrip("t")) < saved["forks" if "t" in part else "effects"]
            }
            entries = {key: each for key, each in entries.items() if key == first or key not in old}
    return entries
