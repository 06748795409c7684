"""Reads from the provider's raw response the details that LiteLLM loses.

The losses differ by provider, and between streamed and unstreamed calls. LiteLLM reports `tool_calls` for a reply that
was cut or filtered, reports `stop` for an error, and turns a refusal into text or drops it. In Ollama's stream, it
treats whatever follows a `<think>` as reasoning, even in the middle of an answer.
"""

import base64
import json
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.chat.deltas import MERGED_TYPES, DeltaMerger

_RELEVANT = re.compile(rb'(eason|"refusal)"\s*:\s*"|"done"\s*:')
_LONG_BYTES = 64 * 1024
_FINISHES = (
    ("choices", "finish_reason"),
    ("candidates", "finishReason"),
    ("done_reason",),
    ("stop_reason",),
    ("delta", "stop_reason"),
)
_REFUSALS = (
    ("choices", "message", "refusal"),
    ("choices", "delta", "refusal"),
    ("output", "content", "refusal"),
    ("response", "output", "content", "refusal"),
)


def _texts_at(value: Json, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, list):
        yield from (text for each in value for text in _texts_at(each, path))
    elif isinstance(value, dict) and path:
        yield from _texts_at(value.get(path[0]), path[1:])
    elif isinstance(value, str) and not path:
        yield value


async def _merged(
    chunks: Callable[..., AsyncIterator[bytes]], merger: DeltaMerger, *args: Any, **options: Any
) -> AsyncIterator[bytes]:
    async for chunk in chunks(*args, **options):
        for part in merger.feed(chunk):
            yield part
    for part in merger.flush():
        yield part


class FileLost(HiveletError):
    """Raised instead of sending a request from which LiteLLM has dropped a picture or a PDF."""


class Wire:
    """Collects the finish reasons, the refusal and Ollama's messages from a provider's raw response."""

    def __init__(self, files: Iterable[bytes] = ()) -> None:
        self._file_starts = {base64.b64encode(each[:48]) for each in files}
        self.finishes: set[str] = set()
        self.refusal = ""
        self._ollama: list[Json] = []
        self.on_text: Callable[[str], None] | None = None
        """In a streamed call, gets the text of plain deltas ahead of LiteLLM, which then reads them merged."""

    def check(self, request: Any) -> None:
        """Checks that the request holds the call's files, because LiteLLM keeps only the text for some providers."""
        # Each file has a label in the prompt's text. A request without one does something else, such as signing in.
        has_prompt = bool(self._file_starts) and b"[File: " in request.content
        if has_prompt and not all(start in request.content for start in self._file_starts):
            raise FileLost(Reason.MODEL_ERROR, "The model's provider takes no pictures or PDFs.")

    def from_ollama(self) -> tuple[str, str]:
        """Returns the text and the reasoning that Ollama has sent since the last call of this method."""
        messages, self._ollama = self._ollama, []
        return "".join(_texts_at(messages, ("content",))), "".join(_texts_at(messages, ("thinking",)))

    def _read(self, event: bytes) -> None:
        with suppress(ValueError, RecursionError):
            # The search only saves time. It is skipped for a long event, where it takes ten times as long as parsing.
            is_relevant = len(event) > _LONG_BYTES or _RELEVANT.search(event)
            found = json.loads(event.removeprefix(b"data:")) if is_relevant else None
            if isinstance(found, dict) and "done" in found:
                self._ollama.append(found.get("message"))
            self.finishes |= {text.lower() for path in _FINISHES for text in _texts_at(found, path)}
            self.refusal += "".join(text for path in _REFUSALS for text in _texts_at(found, path))

    def watch(self, response: Any) -> None:
        """Inspects an httpx response. If its body has not been read yet, it is inspected while LiteLLM reads it."""
        if response.is_stream_consumed:
            return self._read(response.content)
        chunks = response.aiter_bytes
        if self.on_text and response.is_success and response.headers.get("Content-Type", "").startswith(MERGED_TYPES):
            chunks = partial(_merged, chunks, DeltaMerger(self.on_text))

        async def read_along(*args: Any, **options: Any) -> AsyncIterator[bytes]:
            partial_line: list[bytes] = []
            async for chunk in chunks(*args, **options):
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    self._read(b"".join([*partial_line, end]))
                    partial_line = []
                partial_line.append(rest)
                yield chunk
            self._read(b"".join(partial_line))

        response.aiter_bytes = read_along
        return None
