"""Adapts a model's drafts to OpenAI's streams, which can only append text."""

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import LogEntry


class AppendOnlyStream:
    """Turns a task's updates into text for a client that cannot take back what it has received."""

    def __init__(self) -> None:
        self._sent = ""
        """The text of the newest reply that the client has received."""
        self._draft = ""
        """The current draft. After a restart of the reply, it is shorter than `_sent` until it catches up."""
        self._is_closed = False

    def _broken(self) -> HiveletError:
        message = "The model's reply broke off, and its next attempt has different text. Discard the text so far."
        return HiveletError(Reason.MODEL_ERROR, message)

    def add(self, update: LogEntry) -> str:
        """Returns the text to send for an update.

        Raises an error if text that was already sent turns out not to be part of the answer.
        """
        gap = ""
        if update.kind == "drafted":
            if update.text != digest(self._sent):
                raise self._broken()
            self._is_closed = True
            return ""
        if update.kind == "draft":
            if self._is_closed:
                gap, self._sent, self._is_closed = "\n\n", "", False
            self._draft = update.text
        elif update.kind == "token":
            self._draft += update.text
        if self._sent.startswith(self._draft):
            return gap
        if not self._draft.startswith(self._sent):
            raise self._broken()
        new, self._sent = self._draft[len(self._sent) :], self._draft
        return gap + new

    def remainder(self, result: str) -> str:
        """Returns the part of the task's result that has not been sent yet."""
        if result.startswith(self._sent):
            return result[len(self._sent) :]
        if not self._is_closed:
            raise self._broken()
        return f"\n\n{result}"
