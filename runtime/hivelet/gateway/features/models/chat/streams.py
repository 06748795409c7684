"""Assembles a streamed reply, and passes on the text that will be part of the answer."""

import asyncio
import codecs
import json
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.chat import replies
from hivelet.gateway.features.models.chat.replies import (
    CALL_START,
    THINK_END,
    THINK_START,
    THINK_TAGS,
    RawCall,
    RawReply,
)
from hivelet.gateway.features.models.chat.wire import Wire
from hivelet.gateway.outbound.transport import Transport

_JSON_START = re.compile(r"(\[\s*)?(\{|$)")
_TAG_CHARACTERS = 20
_END_CHUNKS = 8
_THINKING_CHUNKS = 30_000
_FEW_STREAMS, _READS_A_SECOND = 20, 800
_SHORT_SECONDS, _PAUSE_SECONDS = 1, 0.05
_OPEN: set["Draft"] = set()


class Interrupted(Exception):
    """Reports that a stream broke off. The call may have been billed, and is worth another attempt."""

    status_code = 502


class Draft:
    """Passes streamed text to a callback, but holds back reasoning and tool calls that the model writes into it."""

    def __init__(self, on_text: Callable[[str], None], may_write_calls: bool) -> None:
        self._on_text, self._may_write_calls = on_text, may_write_calls
        self._emitted: list[str] = []
        self._held, self._thinking, self._thought, self._closed = "", False, False, False
        self._ahead = ""
        # A chunk may end between the two halves of a surrogate pair.
        self._decoder = codecs.getincrementaldecoder("utf-16-le")("replace")

    def _has_begun(self) -> bool:
        """Skips reasoning and whitespace, and returns whether the answer's text comes next."""
        if not (self._thinking or self._thought) and (start := THINK_START.match(self._held)):
            self._held, self._thinking = self._held[start.end() :], True
        if self._thinking:
            end = THINK_END.search(self._held)
            self._held = self._held[end.end() if end else -_TAG_CHARACTERS :]
            self._thinking, self._thought = not end, True
        if self._thinking:
            return False
        self._held = self._held.lstrip()
        if any(f"<{tag}>".startswith(self._held) for tag in THINK_TAGS):
            return False
        is_json = self._may_write_calls and _JSON_START.match(self._held)
        self._closed = bool(is_json and is_json[2])
        return not is_json

    def add_ahead(self, piece: str) -> None:
        """Takes text straight from the provider's stream. The same text comes to `add` later."""
        self._ahead += piece
        self._take(piece)

    def add(self, piece: str) -> None:
        """Takes text from LiteLLM."""
        ahead, self._ahead = self._ahead[: len(piece)], self._ahead[len(piece) :]
        # If LiteLLM has changed the text, only the final answer can tell what it is.
        self._closed |= not piece.startswith(ahead)
        self._take(piece[len(ahead) :])

    def _take(self, piece: str) -> None:
        if self._closed:
            return
        self._held += self._decoder.decode(piece.encode("utf-16-le", "surrogatepass"))
        if not (self._emitted or self._has_begun()):
            return
        text, end = self._held, len(self._held)
        if self._may_write_calls:
            self._closed = CALL_START in text
            starts = (found.start() for found in re.finditer("<", text))
            end = next((at for at in starts if CALL_START.startswith(text[at : at + len(CALL_START)])), end)
        self._emit(text[:end].rstrip() if end < len(text) else text[:end])

    def _emit(self, text: str) -> None:
        if text:
            self._held = self._held[len(text) :]
            self._emitted.append(text)
            self._on_text(text)

    def end(self, text: str) -> None:
        """Passes on the text that was held back, if it turned out to be part of the final answer `text`."""
        if text.startswith(emitted := "".join(self._emitted)):
            self._emit(text[len(emitted) :])


def _pause(begun: float) -> float:
    """Spaces out a stream's reads, since its tokens go on in batches anyway. With many streams, the pauses grow.

    A pause may delay the end of the reply, so a short reply has none while the streams are few.
    """
    is_short = time.monotonic() - begun < _SHORT_SECONDS
    return 0 if is_short and len(_OPEN) <= _FEW_STREAMS else max(_PAUSE_SECONDS, len(_OPEN) / _READS_A_SECOND)


def _add_call(calls: list[tuple[int, RawCall]], delta: Any) -> None:
    """Adds a streamed piece of a tool call to `calls`.

    LiteLLM's own assembly is not used, because it drops a call that has no id, and merges calls that share an index.
    """
    name, id = delta.function.name or "", delta.id or ""
    call = next((call for index, call in reversed(calls) if index == delta.index), None)
    # Some servers repeat the id and the name in each piece, and some give every call the index 0.
    has_ended = call and call.arguments.rstrip().endswith("}") and (delta.function.arguments or "{").startswith("{")
    if call is None or (
        name and call.name and (name != call.name or (id and id != call.id) or (has_ended and _is_whole(call)))
    ):
        calls.append((delta.index, call := RawCall()))
    call.id, call.name = call.id or id, call.name or name
    call.arguments += delta.function.arguments or ""
    call.signature = call.signature or replies.signature_of(delta)


def _is_whole(call: RawCall) -> bool:
    try:
        json.loads(call.arguments)
    except (ValueError, RecursionError):
        return False
    return True


def _thin_out(chunks: list[Any]) -> None:
    """Frees the chunks that LiteLLM does not need.

    LiteLLM keeps every chunk, at several KB each. Only the first and the last few are needed, and those that hold usage
    or reasoning blocks.
    """
    if len(chunks) <= 2 * _END_CHUNKS:
        return
    chunk, later = chunks[-_END_CHUNKS - 1], chunks[-_END_CHUNKS:]
    has_blocks = any(RawReply.blocks_of(choice.delta) for choice in chunk.choices)
    has_last_usage = getattr(chunk, "usage", None) and not any(getattr(each, "usage", None) for each in later)
    if not (has_blocks or has_last_usage):
        del chunks[-_END_CHUNKS - 1]
    elif len(chunks) > _THINKING_CHUNKS:
        raise HiveletError(Reason.TOO_LARGE, f"The model sent its reasoning in over {_THINKING_CHUNKS:,} pieces.")


async def streamed(
    litellm: Any, arguments: dict[str, Any], draft: Draft, wire: Wire, transport: Transport
) -> tuple[RawReply, Any]:
    """Makes a streamed call, and returns the reply and LiteLLM's response.

    The response is None unless the provider reported its usage.
    """
    wire.on_text, transport.pause = draft.add_ahead, partial(_pause, time.monotonic())
    stream = await litellm.acompletion(**arguments, stream=True, stream_options={"include_usage": True})
    raw, calls, has_begun = RawReply(), list[tuple[int, RawCall]](), False
    texts, thoughts = list[str](), list[str]()
    size = 0
    _OPEN.add(draft)
    try:
        async for chunk in stream:
            has_begun = True
            transport.count_anew()
            for choice in chunk.choices[:1]:
                delta = choice.delta
                text, thought = delta.content or "", getattr(delta, "reasoning_content", None) or ""
                if arguments["model"].startswith("ollama_chat/"):
                    text, thought = wire.from_ollama()
                draft.add(text)
                texts.append(text)
                thoughts.append(thought)
                raw.finishes |= {choice.finish_reason} - {None}
                for each in delta.tool_calls or []:
                    _add_call(calls, each)
                    size += len(each.function.arguments or "")
                replies.check_size(size := size + len(text) + len(thought), len(calls))
            _thin_out(stream.chunks)
            # One read may bring a thousand chunks, so the loop yields to other tasks after each.
            await asyncio.sleep(0)
    except Exception as error:
        # For some providers, LiteLLM sends the request only when the first chunk is asked for.
        if not has_begun and 400 <= getattr(error, "status_code", 0) < 500:
            raise
        raise Interrupted(str(error)) from None
    finally:
        _OPEN.remove(draft)
        await stream.aclose()
    if not (finish := stream.received_finish_reason or stream.intermittent_finish_reason):
        raise Interrupted("its stream ended before the reply did.")
    response = litellm.stream_chunk_builder(stream.chunks)
    raw.finishes.add(str(finish).lower())
    raw.text, raw.reasoning = "".join(texts), "".join(thoughts)
    raw.calls = [call for _, call in calls]
    raw.blocks = RawReply.blocks_of(response.choices[0].message) if response else []
    # These chunks are the provider's own. If they hold no usage, the response's usage is only LiteLLM's guess.
    return raw, response if any(getattr(chunk, "usage", None) for chunk in stream.chunks) else None
