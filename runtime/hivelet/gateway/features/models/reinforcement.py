"""Reshapes a call for the gaps of the model that gets it. The worker sees the call and the reply that it expects."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from hivelet.gateway.features.models import compression, constrained_tools
from hivelet.gateway.features.models.ports import Prompt
from hivelet.protocol.transcript import Message


@dataclass(frozen=True)
class ReshapedPrompt:
    prompt: Prompt
    restore: Callable[[Message], Message]
    note: str | None
    """What the task's record must say of it."""


async def reinforced(prompt: Prompt, gaps: Mapping[str, float]) -> ReshapedPrompt:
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
