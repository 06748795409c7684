"""Normalises a model's reply.

Streamed and unstreamed calls both produce a `RawReply` first, so their results are the same.
"""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from hivelet import limits
from hivelet.base.schemas import confined_value_problem
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.chat import schemas
from hivelet.gateway.features.models.chat.history import unique_id
from hivelet.gateway.features.models.chat.request import ChatRequest
from hivelet.gateway.features.models.chat.wire import Wire
from hivelet.protocol.transcript import Message, ModelReply, Part, Reasoning, Text, ToolCall

THINK_TAGS = ("think", "thinking", "budget:thinking")
_TAG = "|".join(THINK_TAGS)
THINK_START, THINK_END = re.compile(rf"\s*<(?:{_TAG})>"), re.compile(rf"</(?:{_TAG})>")
_MOST_CALLS = 1_000
CALL_START, _CALL_END = "<tool_call>", "</tool_call>"
# Some chat templates put the opening tag into the prompt.
_LONE_THINK_END = "\n</think>\n\n"
_PYTHON_CALL_CHARACTERS = 32_000
_BROKEN_CALL = re.compile(r'\s*\{\s*"name"\s*:\s*"([-\w]{1,64})"\s*,\s*"(?:arguments|parameters)"\s*:')
_LINE_END = re.compile(r"[ \t\r]*(?:\n|$)")
_NAMED = re.compile(r'\s*\{\s*"name"\s*:\s*"([^"]+)"')
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_UNREADABLE = {
    *("malformed_function_call", "malformed_response", "unexpected_tool_call", "malformed_tool_use"),
    *("error", "abort", "network_error", "insufficient_system_resource"),
}
_FILTERED = {"content_filter", "safety", "recitation", "blocklist", "prohibited_content", "spii", "language"}
_NO_OUTPUT = "Unknown items in responses API response"
"""The text of LiteLLM's error for a reply of the Responses API that holds no text and no tool call."""
_SIGNED_ID = "__thought__"


def _clean(text: object) -> str:
    """Returns a value as text, with any lone surrogate replaced.

    A provider may send half of a surrogate pair, which UTF-8 cannot encode.
    """
    return as_text("" if text is None else text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def signature_of(call: Any) -> str:
    """Returns Gemini's thought signature from a tool call, or an empty string."""
    fields = getattr(call, "provider_specific_fields", None) or getattr(call.function, "provider_specific_fields", None)
    google = (getattr(call, "extra_content", None) or {}).get("google")
    return str((fields or {}).get("thought_signature") or (google or {}).get("thought_signature") or "")


@dataclass
class RawCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    signature: str = ""


@dataclass
class RawReply:
    """Holds a reply as the provider sent it."""

    text: str = ""
    reasoning: str = ""
    blocks: list[Json] = field(default_factory=list)
    """Claude's thinking blocks, or the reasoning items of OpenAI's Responses API."""
    calls: list[RawCall] = field(default_factory=list)
    finishes: set[str] = field(default_factory=set)
    """LiteLLM's finish reason, and the provider's own where LiteLLM has kept that."""

    @staticmethod
    def blocks_of(message: Any) -> list[Json]:
        return [each for name in ("thinking_blocks", "reasoning_items") for each in getattr(message, name, None) or []]

    @classmethod
    def of(cls, choice: Any) -> Self:
        message = choice.message
        calls = [
            RawCall(call.id or "", call.function.name or "", call.function.arguments or "", signature_of(call))
            for call in message.tool_calls or []
        ]
        reasoning = getattr(message, "reasoning_content", None) or ""
        native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
        finishes = {str(each).lower() for each in (choice.finish_reason, native) if each}
        return cls(message.content or "", reasoning, cls.blocks_of(message), calls, finishes)


def _without_thoughts(text: str, reasoning: str, is_open_model: bool) -> tuple[str, str]:
    """Splits off the reasoning that a model wrote into its text, and returns the answer and the reasoning."""
    if start := THINK_START.match(text):
        thought, *rest = THINK_END.split(text[start.end() :], maxsplit=1)
        return "".join(rest), reasoning or thought
    thought, found, answer = text.partition(_LONE_THINK_END)
    is_quoted = "<think>" in thought or thought.count("```") % 2
    return (answer, thought) if is_open_model and found and not (reasoning or is_quoted) else (text, reasoning)


def _reasoning(text: str, blocks: list[Json]) -> Iterator[Reasoning]:
    """Yields the reasoning blocks that can be sent back to the provider or, if there are none, the plain text.

    A provider refuses a block without its signature. An item without its encrypted content is useless too, because the
    provider has not stored it.
    """
    found = False
    for block in blocks:
        if opaque := block.get("signature") or block.get("data") or block.get("encrypted_content"):
            found = True
            if block["type"] == "reasoning":
                summary = "\n\n".join(each["text"] for each in block.get("summary") or [])
                yield Reasoning(form="item", text=_clean(summary), opaque=opaque, id=block.get("id") or "")
            else:
                form: Any = "signed" if block["type"] == "thinking" else "redacted"
                yield Reasoning(form=form, text=_clean(block.get("thinking")), opaque=opaque)
    if text.strip() and not found:
        yield Reasoning(text=text.strip())


def _call_in(found: Json, offered: Collection[str]) -> RawCall | None:
    if not (isinstance(found, dict) and found.keys() <= {"name", "arguments", "parameters", "type", "id"}):
        return None
    arguments = found.get("arguments", found.get("parameters"))
    is_call = isinstance(found.get("name"), str) and found["name"] in offered and isinstance(arguments, dict | str)
    return RawCall(name=found["name"], arguments=as_text(arguments)) if is_call else None


def _python_call(body: str, offered: Collection[str]) -> RawCall | None:
    """Reads a call that is written as a Python dict. Small models put their code in triple quotes."""
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        if len(body) <= _PYTHON_CALL_CHARACTERS:
            return _call_in(json.loads(json.dumps(ast.literal_eval(body.strip()), allow_nan=False)), offered)
    return None


def _tagged_call(body: str, offered: Collection[str]) -> RawCall | None:
    try:
        found = json.loads(body)
        return _call_in({"arguments": {}, **found} if list(found) == ["name"] else found, offered)
    except (ValueError, TypeError, RecursionError):
        if call := _python_call(body, offered):
            return call
        # This still counts as a call, so that the model is told that its arguments were not JSON.
        named = _NAMED.match(body)
        return RawCall(name=named[1], arguments=body) if named and named[1] in offered else None


def _leading_calls(text: str, offered: Collection[str]) -> list[RawCall]:
    """Returns the calls with which a text begins, if each is JSON that ends its line."""
    calls, start = list[RawCall](), 0
    with suppress(ValueError, RecursionError):
        while _BROKEN_CALL.match(text, start) and len(calls) < _MOST_CALLS:
            found, end = json.JSONDecoder().raw_decode(text, text.index("{", start))
            if not ((call := _call_in(found, offered)) and _LINE_END.match(text, end)):
                break
            calls, start = [*calls, call], end
    return calls


def _written_calls(text: str, offered: Collection[str]) -> tuple[str, list[RawCall]]:
    """Finds tool calls that a server left in the text, and returns the remaining text and the calls.

    The calls are either JSON that makes up the whole reply or its first lines, or tags at its end.
    """
    with suppress(ValueError, RecursionError):
        found = json.loads(text)
        calls = [_call_in(each, offered) for each in (found if isinstance(found, list) else [found])]
        return ("", list(filter(None, calls))) if calls and all(calls) else (text, [])
    if calls_first := _leading_calls(text, offered):
        # The model has not seen a result yet, so whatever it goes on to say about one is made up.
        return "", calls_first
    if (broken := _BROKEN_CALL.match(text)) and broken[1] in offered and text.rstrip().endswith("}"):
        # Taken for the answer, a call that is not valid JSON would complete the run.
        return "", list(filter(None, [_tagged_call(text, offered)]))
    before, *tagged = text.split(CALL_START)
    calls = [_tagged_call(each.strip().removesuffix(_CALL_END), offered) for each in tagged]
    quoted = before.count("`") % 2 or any(each.partition(_CALL_END)[2].strip() for each in tagged)
    return (before.rstrip(), list(filter(None, calls))) if calls and all(calls) and not quoted else (text, [])


def _calls(raw: list[RawCall], request: ChatRequest) -> Iterator[ToolCall]:
    taken = {call.id for message in request.prompt.messages for call in message.calls}
    for call in raw:
        id, _, signature = call.id.partition(_SIGNED_ID)
        taken.add(id := unique_id(_clean(id), request.model.name, taken))
        arguments = call.arguments.strip() or "{}"
        arguments = schemas.from_text_arguments(arguments) if call.name in request.text_tools else arguments
        yield ToolCall(
            id=id, name=_clean(call.name), arguments=_clean(arguments), signature=call.signature or signature
        )


def may_write_calls(request: ChatRequest) -> bool:
    """Returns whether tool calls should be looked for in the reply's text.

    A reply that the provider constrains to a schema is the answer, even if it looks like a call.
    """
    return bool(request.prompt.tools) and "response_format" not in request.arguments


async def _is_output(namespace: str, text: str, schema: Json) -> bool:
    """Returns whether JSON that looks like a tool call is really the answer that the reply's schema asks for.

    For example, `{"name": "search", "arguments": {}}` matches a schema with only a `name`, since unknown fields are
    ignored. It is still a tool call, because that schema has no field `arguments` or `parameters`.
    """
    fields = as_text(schema)
    if schema is None or ('"properties"' in fields and not re.search('"(arguments|parameters)"', fields)):
        return False
    try:
        return not await confined_value_problem(namespace, schema, json.loads(text))
    except (ValueError, RecursionError):
        return False


def error_in(wire: Wire, name: str, error: Exception | None = None) -> HiveletError | None:
    """Returns the error that a reply's finish reason or refusal indicates, if any.

    `error` is the exception that LiteLLM raised for the reply.
    """
    if wire.refusal.strip():
        return HiveletError(Reason.MODEL_REFUSED, f"The model `{name}` refused: {_clean(wire.refusal).strip()}")
    if wire.finishes & _FILTERED:
        return HiveletError(Reason.MODEL_ERROR, f"The provider of `{name}` withheld the reply, for its content.")
    if unreadable := wire.finishes & _UNREADABLE:
        message = f"The provider of `{name}` gave no usable reply ({min(unreadable).upper()})."
        return HiveletError(Reason.EMPTY_REPLY, message)
    return _empty(name) if _NO_OUTPUT in str(error) else None


def check_size(characters: int, calls: int) -> None:
    if characters > limits.VALUE_BYTES or calls > _MOST_CALLS:
        size = f"{_MOST_CALLS:,} tool calls" if calls > _MOST_CALLS else f"{limits.mib(limits.VALUE_BYTES)} of text"
        raise HiveletError(Reason.TOO_LARGE, f"The model's reply has over {size}.")


def _empty(name: str) -> HiveletError:
    return HiveletError(Reason.EMPTY_REPLY, f"The model `{name}` gave an empty reply.")


async def normalised(
    namespace: str, raw: RawReply, wire: Wire, request: ChatRequest, name: str, output_tokens: int | None
) -> ModelReply:
    """Converts a raw reply into a `ModelReply`.

    Raises an error if the reply holds no answer. `name` is the profile's name.
    """
    check_size(len(raw.text) + len(raw.reasoning) + sum(len(call.arguments) for call in raw.calls), len(raw.calls))
    text, thought = _without_thoughts(
        _clean(raw.text), _clean(raw.reasoning), request.provider.family in ("compatible", "ollama")
    )
    text, calls = text.lstrip(), raw.calls
    wire.finishes |= raw.finishes
    if "refusal" in wire.finishes:
        wire.refusal = text or "It gave no reason."
    if fault := error_in(wire, name):
        raise fault
    if not calls and may_write_calls(request):
        rest, written_calls = _written_calls(text, [tool.name for tool in request.prompt.tools])
        if written_calls and not await _is_output(namespace, text, request.prompt.reply_schema):
            text, calls = rest, written_calls
    # Several servers report `tool_calls` whenever there are any, even if the last one was cut.
    cut = bool(wire.finishes & _CUT or (calls and (output_tokens or 0) >= request.max_tokens))
    if cut and not (text or calls):
        message = f"The model `{name}` used up its `max_tokens` of {request.max_tokens} before it answered."
        raise HiveletError(Reason.MAX_TOKENS, f"{message} Raise that in its profile, or lower its `reasoning_effort`.")
    if not (text or calls):
        raise _empty(name)
    text = _clean(schemas.unwrapped(text)) if request.wraps_reply else text
    parts: list[Part] = [
        *_reasoning(thought, raw.blocks),
        *([Text(text=text)] if text else []),
        *_calls(calls, request),
    ]
    return ModelReply(message=Message(role="assistant", parts=parts, model=request.model.name), cut=cut, model=name)
