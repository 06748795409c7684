"""Tools as a model sees them, and what comes of its calls."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import ToolCall
from hivelet.sdk.runtime.failures import describe

ERROR = "Error: "


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[Json]]

    def signature(self) -> Signature:
        return Signature(name=self.name, description=self.description, parameters=self.parameters)


@dataclass(frozen=True)
class ToolOutput:
    heard: str
    """What the model hears back. A refusal or a failure is its to deal with."""
    valid: bool = True
    """Whether it named a tool that it has, with arguments that fit."""
    ran: bool | None = None
    """For a program, whether it exited with 0."""


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = as_json(json.loads(call.arguments or "{}"), "The arguments")
    except (ValueError, RecursionError, HiveletError):
        return None
    return arguments if isinstance(arguments, dict) else None


@dataclass(frozen=True)
class Toolbox:
    offers: Sequence[ToolSpec]
    report: Callable[[str], Awaitable[None]]
    """Tells the guardian of a call to something that was not offered."""
    notes: Sequence[str] = ()
    """What the model must know about tools that are missing."""

    async def use(self, call: ToolCall) -> ToolOutput:
        name, by_name = call.name, {offer.name: offer for offer in self.offers}
        if name not in by_name:
            await self.report(name)
            return ToolOutput(
                f"{ERROR}{Reason.DENIED}: you have no tool `{name}`. {suggest(name, by_name)}", valid=False
            )
        arguments = arguments_of(call)
        if arguments is None:
            return ToolOutput(f"{ERROR}{Reason.INVALID_INPUT}: the arguments must be a JSON object.", valid=False)
        try:
            value = await by_name[name].call(arguments)
        except HiveletError as error:
            return ToolOutput(f"{ERROR}{error}", valid=error.reason != Reason.INVALID_INPUT)
        except Exception as error:
            # From a tool of the agent's own.
            return ToolOutput(f"{ERROR}{Reason.TOOL_ERROR}: {describe(error).message}")
        return ToolOutput(as_text(value), ran=value["exitCode"] == 0 if name == "run_python" else None)
