"""Reshapes a call for the gaps of the model that gets it. The worker sees the call and the reply that it expects."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from hivelet.engine import constrained_tools, passages
from hivelet.link.chat import Message
from hivelet.link.messages import Complete
from hivelet.values import Json, as_text


@dataclass(frozen=True)
class Shaped:
    request: Complete
    restore: Callable[[Json], Json]
    note: str | None
    """What the task's record must say of it."""


def _with_schema(request: Complete, demand: str) -> Complete:
    """A server that constrains a reply by a grammar never shows the model the schema."""
    note = f"{demand} in this schema: {as_text(request.reply_schema)}"
    messages = list(request.messages)
    if request.past < len(messages) and (asked := messages[request.past]).role == "user":
        messages[request.past] = Message(role="user", content=f"{asked.content}\n\n{note}")
    return request.model_copy(update={"messages": messages})


async def reinforced(request: Complete, gaps: Mapping[str, float]) -> Shaped:
    note = None
    if "context_span" in gaps:
        messages = await asyncio.to_thread(passages.shortened, request.messages, request.past, gaps["context_span"])
        note = (
            "A long text was cut down to the passages that fit the question." if messages != request.messages else None
        )
        request = request.model_copy(update={"messages": messages})
    constrains = "tool_usage" in gaps and bool(request.tools)
    if request.reply_schema and (constrains or "structured_output" in gaps):
        request = _with_schema(request, "Your final answer must be JSON" if request.tools else "Reply with JSON alone,")
    if constrains:
        return Shaped(constrained_tools.constrained(request), partial(constrained_tools.restored, request), note)
    return Shaped(request, dict, note)
