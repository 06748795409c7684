"""Merges a provider's text deltas before LiteLLM reads them, because LiteLLM builds several objects for each.

Only an event that holds nothing but more of one text is merged. Every other line passes unchanged, and in its order.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

MERGED_TYPES = ("text/event-stream", "application/x-ndjson")
_MOST_EVENTS, _MOST_CHARACTERS, _LONGEST_LINE = 256, 16_384, 16_384
_ANTHROPIC_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_RESPONSES_TYPES = ("output_text", "reasoning_summary_text", "function_call_arguments")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking")


class _Delta(NamedTuple):
    holder: dict[str, Any]
    field: str
    """The text is `holder[field]`."""
    subject: object
    """Two deltas with the same field and subject continue the same text."""
    is_answer: bool = False


def _only_field(given: dict[str, Any], *ignored: str) -> str | None:
    found = [name for name, value in given.items() if value and name not in ignored]
    return found[0] if len(found) == 1 else None


def _in_message(message: dict[str, Any], subject: object) -> _Delta | None:
    if (field := _only_field(message, "role")) == "content" or field in _THOUGHTS:
        return _Delta(message, field, subject, field == "content")
    if field == "tool_calls":
        (call,) = message[field]
        # A piece with an id or a name may begin another call, and is left for `streams.py` to judge.
        if _only_field(call, "index", "type") == "function" and _only_field(call["function"]) == "arguments":
            return _Delta(call["function"], "arguments", (subject, call.get("index")))
    return None


def _delta_in(event: dict[str, Any]) -> _Delta | None:
    """Finds the text in an event of OpenAI's two APIs, of Anthropic or of Ollama. Any other shape may raise."""
    if "error" in event:
        return None
    if "choices" in event:
        (choice,) = event["choices"]
        subject: object = (choice.get("index"), bool(event.get("usage")))
        # Azure adds its filter's verdicts to each event. One that ends the reply comes with a finish reason.
        is_plain = _only_field(choice, "index", "content_filter_results") == "delta"
        return _in_message(choice["delta"], subject) if is_plain else None
    if event.get("done") is False:
        return None if event["message"].get("tool_calls") else _in_message(event["message"], None)
    if event["type"] == "content_block_delta":
        field = _ANTHROPIC_FIELDS[event["delta"]["type"]]
        return _Delta(event["delta"], field, event["index"], field == "text")
    if (kind := event["type"].removeprefix("response.").removesuffix(".delta")) in _RESPONSES_TYPES:
        subject = (kind, event["item_id"], event.get("content_index"), event.get("summary_index"))
        return _Delta(event, "delta", subject, kind == "output_text")
    return None


class DeltaMerger:
    """Rewrites one streamed response. The answer's text goes to `on_text` at once, long before LiteLLM gets it."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._rest = b""
        self._is_inside_line = False
        """Whether the start of the current line has been passed on already."""
        self._name = b""
        """An `event:` line whose `data:` line has not come yet."""
        self._held: tuple[bytes, Any, _Delta] | None = None
        """The last merged event, as the bytes before its JSON, the parsed JSON, and its delta."""
        self._pieces: list[str] = []
        self._characters = 0
        self._follows_merged = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yields what LiteLLM is to read. It must read each item before it asks for the next, or text changes order."""
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            if self._follows_merged and line in (b"", b"\r"):
                self._follows_merged = False
            elif not (self._is_inside_line or self._name) and line.startswith(b"event:"):
                self._name = line + b"\n"
            else:
                yield from self._add(line)
        if self._is_inside_line or len(self._rest) > _LONGEST_LINE or b"\r" in self._rest[:-1]:
            self._is_inside_line = True
            yield from self.flush()

    def _add(self, line: bytes) -> Iterator[bytes]:
        start = b"data: " if line.startswith(b"data:") else b""
        try:
            event = from_json(line[5:] if start else line, cache_strings="keys")
            delta = None if self._is_inside_line else _delta_in(event)
            text = delta and delta.holder[delta.field]
        except (ValueError, LookupError, TypeError, AttributeError):
            delta = text = None
        self._is_inside_line = self._follows_merged = False
        name, self._name = self._name, b""
        if not (delta and isinstance(text, str)):
            yield self._merged() + name + line + b"\n"
            return
        if self._held and self._held[2][1:] != delta[1:]:
            yield self._merged()
        self._held, self._follows_merged = (name + start, event, delta), True
        self._pieces.append(text)
        self._characters += len(text)
        if delta.is_answer:
            self._on_text(text)
        if len(self._pieces) == _MOST_EVENTS or self._characters > _MOST_CHARACTERS:
            yield self._merged()

    def _merged(self) -> bytes:
        """Returns the last held event with the text of them all. It is the one with the newest figures of usage."""
        if self._held is None:
            return b""
        start, event, delta = self._held
        delta.holder[delta.field] = "".join(self._pieces)
        self._held, self._pieces, self._characters = None, [], 0
        return start + to_json(event) + (b"\n\n" if start else b"\n")

    def flush(self) -> Iterator[bytes]:
        """Yields all that is held back."""
        held, self._name, self._rest = self._merged() + self._name + self._rest, b"", b""
        if held:
            yield held
