"""Reshapes a call to make up for the weaknesses of the model that receives it.

The worker does not notice this, because the reply is converted back to the form that it expects.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from hivelet.gateway.features.models.chat import constrained_tools
from hivelet.gateway.features.models.ports import Prompt, PromptTooLong
from hivelet.protocol.transcript import Message, Overflow

_LEAST_SPAN, _MOST_SPAN = 1_600, 24_000


@dataclass(frozen=True)
class ReshapedPrompt:
    """Holds a prompt that was adapted to one model."""

    prompt: Prompt
    restore: Callable[[Message], Message]
    """The function that converts the model's reply back to the form that the worker expects."""


def _check_span(prompt: Prompt, gap: float) -> None:
    """Has the worker read a long message of the current turn in parts. A larger gap makes the parts smaller."""
    span = round(_MOST_SPAN * (_LEAST_SPAN / _MOST_SPAN) ** min(2 * gap, 1))
    if any(len(each.text) > span for each in prompt.messages[prompt.past :] if each.role != "assistant"):
        raise PromptTooLong(Overflow(room=0, size=0, span=span))


def reinforced(prompt: Prompt, gaps: Mapping[str, float]) -> ReshapedPrompt:
    """Adapts a prompt to a model. `gaps` says how far the model falls short in each capability that the task needs."""
    if "context_span" in gaps and prompt.may_overflow:
        _check_span(prompt, gaps["context_span"])
    constrains = "tool_usage" in gaps and bool(prompt.tools)
    if constrains or "structured_output" in gaps:
        # A server that constrains a reply by a grammar never shows the model the schema.
        prompt = prompt.with_schema()
    if constrains:
        return ReshapedPrompt(constrained_tools.constrained(prompt), partial(constrained_tools.restored, prompt))
    return ReshapedPrompt(prompt, lambda message: message)
