"""Describes tools to a model, and runs the calls that the model makes."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hivelet.base.values import as_json, as_text
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import ToolCall
from hivelet.sdk.runtime.failures import describe

ERROR = "Error: "
"""The prefix of a tool result that tells the model of a failure."""


@dataclass(frozen=True)
class ToolSpec:
    """Holds a tool's name, description and parameters as a model sees them, and the function that calls the tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[Outcome]]
    """Calls the tool. The model gets the outcome's text, its value and its files."""
    is_read_only: bool = False

    def signature(self) -> Signature:
        return Signature(name=self.name, description=self.description, parameters=self.parameters)


@dataclass(frozen=True)
class ToolOutput:
    """Holds the result of one tool call by a model."""

    text: str
    """The text that goes back to the model. It may be a refusal or a failure, which the model must handle."""
    valid: bool = True
    """Whether the model named a tool that it has, with valid arguments."""
    program_succeeded: bool | None = None
    """For `run_python`, whether the program exited with status 0."""
    files: Mapping[str, File] = field(default_factory=dict)
    """The files to show to the model, by name."""


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """Returns a call's arguments, or None if they are not a JSON object."""
    try:
        arguments = as_json(json.loads(call.arguments or "{}"), "The arguments")
    except (ValueError, RecursionError, HiveletError):
        return None
    return arguments if isinstance(arguments, dict) else None


@dataclass(frozen=True)
class Toolbox:
    """Holds the tools that are offered to a model for one request."""

    specs: Sequence[ToolSpec]
    report: Callable[[str], Awaitable[None]]
    """The function that tells the guardian about a call to a tool that was not offered."""
    notes: Sequence[str] = ()
    """Sentences for the system prompt about tools that are unavailable."""

    def is_read_only(self, call: ToolCall) -> bool:
        return any(spec.name == call.name and spec.is_read_only for spec in self.specs)

    async def use(self, call: ToolCall) -> ToolOutput:
        """Runs one tool call. A failure is returned as text for the model, and is not raised."""
        name, by_name = call.name, {spec.name: spec for spec in self.specs}
        if name not in by_name:
            await self.report(name)
            return ToolOutput(
                f"{ERROR}{Reason.DENIED}: you have no tool `{name}`. {suggest(name, by_name)}", valid=False
            )
        arguments = arguments_of(call)
        if arguments is None:
            fix = "Call the tool again, with each text in one pair of double quotes, and each line break as \\n."
            return ToolOutput(f"{ERROR}{Reason.INVALID_INPUT}: the arguments must be a JSON object. {fix}", valid=False)
        try:
            outcome = await by_name[name].call(arguments)
        except HiveletError as error:
            return ToolOutput(f"{ERROR}{error}", valid=error.reason != Reason.INVALID_INPUT)
        except Exception as error:
            # Only a tool in the agent's own code raises other exceptions.
            return ToolOutput(f"{ERROR}{Reason.TOOL_ERROR}: {describe(error).message}")
        text = "\n".join(filter(None, [outcome.text, as_text(outcome.value)]))
        succeeded = outcome.value["exitCode"] == 0 if name == "run_python" else None
        return ToolOutput(text, program_succeeded=succeeded, files=outcome.files)
