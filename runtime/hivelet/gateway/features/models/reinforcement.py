"""Reshapes a call to make up for the weaknesses of the model that receives it.

The worker does not notice this, because the reply is converted back to the form that it expects.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from hivelet.gateway.features.models import compression, constrained_tools
from hivelet.gateway.features.models.ports import Prompt
from hivelet.protocol.transcript import Message


@dataclass(frozen=True)
class ReshapedPrompt:
    """Holds a prompt that was adapted to one model."""

    prompt: Prompt
    restore: Callable[[Message], Message]
    """The function that converts the model's reply back to the form that the worker expects."""
    note: str | None
    """A note for the task's record, if text was left out."""


async def reinforced(prompt: Prompt, gaps: Mapping[str, float]) -> ReshapedPrompt:
    """Adapts a prompt to a model. `gaps` says how far the model falls short in each capability that the task needs."""
    note = None
    if "context_span" in gaps:
        messages = await asyncio.to_thread(compression.shortened, prompt.messages, prompt.past, gaps["context_span"])
        if messages != prompt.messages:
            note = "A long text was cut down to the passages that fit the question."
        prompt = replace(prompt, messages=messages)
    constrains = "tool_usage" in gaps and bool(prompt.tools)
    if constrains or "structured_output" in gaps:
        # A server that constrains a reply by a grammar never shows the model the schema.
        prompt = prompt.with_schema()
    if constrains:
        return ReshapedPrompt(constrained_tools.constrained(prompt), partial(constrained_tools.restored, prompt), note)
    return ReshapedPrompt(prompt, lambda message: message, note)
