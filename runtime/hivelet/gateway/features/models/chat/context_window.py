"""Fits a prompt into a model's context window, where the worker has not. A note takes the place of what is left out.

The worker's loop does better, in `sdk/llm/view.py`, because it can summarise, and let the model read a result again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hivelet.base import tokens
from hivelet.protocol.transcript import Message

_KEPT_OF_OLD_RESULT = 60
_NOTE_TOKENS = 40


@dataclass(frozen=True)
class FittedMessages:
    """Holds the messages of a prompt after they were fitted into a context window."""

    messages: list[Message]
    size: int
    """An estimate of the messages' tokens."""
    note: str | None = None
    """A note for the task's record that says what was left out, if anything was."""


class _Shortener:
    def __init__(self, messages: Sequence[Message], room: int) -> None:
        self.messages: dict[int, Message] = dict(enumerate(messages))
        self._sizes = {index: each.tokens for index, each in enumerate(messages)}
        self.size, self._room = sum(self._sizes.values()), room
        self.clipped: set[int] = set()
        self._original = list(messages)

    @property
    def excess(self) -> int:
        return self.size - self._room

    def put(self, index: int, message: Message | None) -> None:
        self.size -= self._sizes.pop(index)
        if message:
            self.messages[index], self._sizes[index] = message, message.tokens
            self.size += self._sizes[index]
        else:
            del self.messages[index]

    def clip(self, indexes: Iterable[int], least: int) -> None:
        """Shortens each of these messages in turn, to no fewer than `least` tokens, until the prompt fits."""
        for index in indexes:
            if self.excess > 0 and self._sizes[index] > least + 2 * _NOTE_TOKENS:
                text = self._original[index].text
                kept = tokens.clipped(text, max(least, self._sizes[index] - self.excess - 2 * _NOTE_TOKENS))
                if left_out := len(text) - len(kept):
                    note = f"[{left_out} more characters are left out here, to fit the context window.]"
                    self.put(index, self.messages[index].with_text(f"{kept}\n{note}"))
                    self.clipped.add(index)

    def drop_turns(self, indexes: Sequence[int]) -> int:
        """Drops the oldest turns among these messages until the prompt fits, and returns how many it dropped."""
        dropped = 0
        for index in indexes:
            if self.messages[index].role == "user":
                if self.excess + (_NOTE_TOKENS if dropped else 0) <= 0:
                    break
                dropped += 1
            elif self.excess <= 0 and not dropped:
                break
            self.put(index, None)
        return dropped


def fitted(messages: Sequence[Message], past: int, room: int) -> FittedMessages:
    """Shortens a prompt to `room` tokens. The first `past` messages are those from before the current turn.

    The instructions and the current request always stay whole, so the result may still be too large.
    """
    prompt = _Shortener(messages, room)
    if prompt.excess <= 0:
        return FittedMessages(list(messages), prompt.size)
    old = [index for index in range(min(past, len(messages))) if messages[index].role != "system"]
    results = [index for index, each in enumerate(messages) if each.role == "tool"]
    last_call = max((index for index, each in enumerate(messages) if each.calls), default=0)
    latest = [index for index in results if index > max(last_call, past)]
    for index in old:
        if messages[index].reasoning:
            prompt.put(index, messages[index].with_parts([p for p in messages[index].parts if p.type != "reasoning"]))
    prompt.clip(latest, room // (2 * len(latest) or 1))
    prompt.clip((index for index in results if index not in latest), _KEPT_OF_OLD_RESULT)
    prompt.clip(old, room // 4)
    dropped = prompt.drop_turns(old)
    prompt.clip(latest, _KEPT_OF_OLD_RESULT)
    kept, changes = list(prompt.messages.values()), []
    if dropped:
        kept.append(Message.of("system", f"[The first {dropped} turns are left out, to fit the context window.]"))
        changes.append(f"the first {dropped} turns were left out")
    if clipped := prompt.clipped & prompt.messages.keys():
        changes.append(f"{len(clipped)} long messages or tool results were shortened")
    note = f"To fit the model's context window, {' and '.join(changes)}." if changes else None
    return FittedMessages(kept, prompt.size + (_NOTE_TOKENS if dropped else 0), note)
