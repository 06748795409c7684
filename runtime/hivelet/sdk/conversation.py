"""A model in a bounded loop: it calls tools until it answers, and hears what was wrong with an answer."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from hivelet import limits
from hivelet.errors import HiveletError, Reason, complaints, suggest
from hivelet.link import messages as m
from hivelet.schemas import misfit
from hivelet.sdk.failures import describe, with_partial
from hivelet.sdk.journal import Journal
from hivelet.values import Json, as_json, as_text

_RESULT_CHARACTERS = 30_000
_ERROR = "Error: "
_FENCED = re.compile(r"\s*```(?:json)?\s*(.*?)\s*```\s*", re.DOTALL)


@dataclass(frozen=True)
class Offer:
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[Json]]

    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True)
class Toolbox:
    offers: Sequence[Offer]
    report: Callable[[str], Awaitable[None]]
    """Tells the guardian of a call to something that was not offered."""


async def converse(
    journal: Journal, messages: list[dict[str, Any]], profile: str | None, toolbox: Toolbox, output: Any, stream: bool
) -> Any:
    """Adds all that is said to `messages`."""
    first = len(messages)
    try:
        return await _turns(journal, messages, profile, toolbox, output, stream)
    except HiveletError as error:
        said = [message["content"] for message in messages[first:] if message["role"] != "user"]
        raise with_partial(
            error, next((text for text in reversed(said) if text and not text.startswith(_ERROR)), None)
        ) from None


def _fitting(schema: dict[str, Any]) -> Any:
    """A type that takes what a JSON Schema does."""

    def check(value: Json) -> Json:
        if wrong := misfit(schema, value):
            raise ValueError(wrong)
        return value

    return Annotated[Any, AfterValidator(check)]


async def _turns(
    journal: Journal, messages: list[dict[str, Any]], profile: str | None, toolbox: Toolbox, output: Any, stream: bool
) -> Any:
    offers = toolbox.offers
    adapter = None if output is None else TypeAdapter(_fitting(output) if isinstance(output, dict) else output)
    asked = {
        "profile": profile,
        "messages": messages,
        "tools": [offer.schema() for offer in offers],
        "reply_schema": output if isinstance(output, dict) else adapter.json_schema() if adapter else None,
        "past": len(messages) - 1,
        "stream": stream,
    }
    tries = 0
    for _ in range(limits.MODEL_TURNS):
        # The tools' descriptions and schemas are left out, so that a new SDK can replay an old journal.
        identity = (profile, messages, [offer.name for offer in offers])
        reply = (await journal.remote(m.Complete, profile or "model", identity, **asked)).value
        text = reply["text"]
        if reply["calls"]:
            messages.append(
                {"role": "assistant", "content": text or None, "tool_calls": list(map(_echo, reply["calls"]))}
            )
            for call in reply["calls"]:
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": await _use(toolbox, call)})
            continue
        messages.append({"role": "assistant", "content": text or "(nothing)"})
        if adapter is None:
            return text
        try:
            return adapter.validate_json(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
        except ValidationError as error:
            wrong = "It was too long, and was cut off" if reply["cut"] else complaints(error)
        if (tries := tries + 1) == limits.OUTPUT_TRIES:
            raise HiveletError(
                Reason.INVALID_OUTPUT, f"The model gave no valid reply in {tries} tries. The last: {wrong}."
            )
        messages.append({"role": "user", "content": f"That reply is not valid. {wrong}. Reply again, with JSON alone."})
    last = next((message["content"] for message in reversed(messages) if message["content"]), "")
    raise HiveletError(
        Reason.TURN_LIMIT,
        f"The model still called tools after {limits.MODEL_TURNS} turns. The last result: {last[:500]}",
    )


def _arguments(call: dict[str, str]) -> dict[str, Any] | None:
    try:
        arguments = as_json(json.loads(call["arguments"] or "{}"), "The arguments")
    except (ValueError, RecursionError, HiveletError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _echo(call: dict[str, str]) -> dict[str, Any]:
    # Providers refuse a history that holds arguments which are not JSON, even their own.
    function = {"name": call["name"], "arguments": json.dumps(_arguments(call) or {})}
    return {"id": call["id"], "type": "function", "function": function}


async def _use(toolbox: Toolbox, call: dict[str, str]) -> str:
    """What the model hears back. A refusal or a failure is its to deal with."""
    by_name = {offer.name: offer for offer in toolbox.offers}
    if call["name"] not in by_name:
        await toolbox.report(call["name"])
        return f"{_ERROR}{Reason.DENIED}: you have no tool `{call['name']}`. {suggest(call['name'], by_name)}"
    arguments = _arguments(call)
    if arguments is None:
        return f"{_ERROR}{Reason.INVALID_INPUT}: the arguments must be a JSON object."
    try:
        result = as_text(await by_name[call["name"]].call(arguments))
    except HiveletError as error:
        return f"{_ERROR}{error}"
    except Exception as error:
        # From a tool of the agent's own.
        return f"{_ERROR}{Reason.TOOL_ERROR}: {describe(error).message}"
    if len(result) > _RESULT_CHARACTERS:
        return f"{result[:_RESULT_CHARACTERS]}\n[Cut: {len(result) - _RESULT_CHARACTERS} more characters.]"
    return result
