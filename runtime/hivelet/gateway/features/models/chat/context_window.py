"""Fits a prompt and its reply into a model's context window. Whatever is left out leaves a note in its place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hivelet.base import tokens
from hivelet.protocol.transcript import Message

_MESSAGE_TOKENS = 8
_KEPT_OF_OLD_RESULT = 60
_NOTE_TOKENS = 40


def size_of(message: Message) -> int:
    texts = [message.text, *(call.name + call.arguments for call in message.calls)]
    return sum(map(tokens.estimate, [*texts, *(part.text for part in message.reasoning)])) + _MESSAGE_TOKENS


@dataclass(frozen=True)
class Fitted:
    messages: list[Message]
    size: int
    """An estimate of their tokens."""
    note: str | None = None
    """What the task's record must say of it."""


class _Shortener:
    def __init__(self, messages: Sequence[Message], room: int) -> None:
        self.messages: dict[int, Message] = dict(enumerate(messages))
        self._sizes = dict(enumerate(map(size_of, messages)))
        self.size, self._room = sum(self._sizes.values()), room
        self.clipped: set[int] = set()
        self._whole = list(messages)

    @property
    def excess(self) -> int:
        return self.size - self._room

    def put(self, place: int, message: Message | None) -> None:
        self.size -= self._sizes.pop(place)
        if message:
            self.messages[place], self._sizes[place] = message, size_of(message)
            self.size += self._sizes[place]
        else:
            del self.messages[place]

    def clip(self, places: Iterable[int], least: int) -> None:
        """Shortens each of these in turn, to no fewer than `least` tokens, until the prompt fits."""
        for place in places:
            if self.excess > 0 and self._sizes[place] > least + 2 * _NOTE_TOKENS:
                text = self._whole[place].text
                kept = tokens.clipped(text, max(least, self._sizes[place] - self.excess - 2 * _NOTE_TOKENS))
                if left_out := len(text) - len(kept):
                    note = f"[{left_out} more characters are left out here, to fit the context window.]"
                    self.put(place, self.messages[place].with_text(f"{kept}\n{note}"))
                    self.clipped.add(place)

    def drop_turns(self, places: Sequence[int]) -> int:
        dropped = 0
        for place in places:
            if self.messages[place].role == "user":
                if self.excess + (_NOTE_TOKENS if dropped else 0) <= 0:
                    break
                dropped += 1
            elif self.excess <= 0 and not dropped:
                break
            self.put(place, None)
        return dropped


def fitted(messages: Sequence[Message], past: int, room: int) -> Fitted:
    """The instructions and the present request always stay whole, so the result may still be too large."""
    prompt = _Shortener(messages, room)
    if prompt.excess <= 0:
        return Fitted(list(messages), prompt.size)
    old = [place for place in range(min(past, len(messages))) if messages[place].role != "system"]
    results = [place for place, each in enumerate(messages) if each.role == "tool"]
    last_call = max((place for place, each in enumerate(messages) if each.calls), default=0)
    latest = [place for place in results if place > max(last_call, past)]
    for place in old:
        if messages[place].reasoning:
            prompt.put(place, messages[place].with_parts([p for p in messages[place].parts if p.type != "reasoning"]))
    prompt.clip(latest, room // (2 * len(latest) or 1))
    prompt.clip((place for place in results if place not in latest), _KEPT_OF_OLD_RESULT)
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
    return Fitted(kept, prompt.size + (_NOTE_TOKENS if dropped else 0), note)
