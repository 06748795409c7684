"""Reshapes a call for the gaps of the model that gets it. The worker sees the call and the reply that it expects."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hivelet.engine import constrained_tools, passages
from hivelet.link.chat import Message
from hivelet.link.messages import Complete
from hivelet.values import Json, as_text


@dataclass(frozen=True)
class Shaped:
    request: Complete
    restore: Callable[[Json], Json]


def _with_schema(request: Complete) -> Complete:
    """A server that constrains a reply by a grammar never shows the model the schema."""
    note = f"Reply with JSON alone, in this schema: {as_text(request.reply_schema)}"
    messages = list(request.messages)
    if request.past < len(messages) and (asked := messages[request.past]).role == "user":
        messages[request.past] = Message(role="user", content=f"{asked.content}\n\n{note}")
    return request.model_copy(update={"messages": messages})


async def reinforced(request: Complete, gaps: Mapping[str, float]) -> Shaped:
    if "context_span" in gaps:
        messages = await asyncio.to_thread(passages.shortened, request.messages, request.past, gaps["context_span"])
        request = request.model_copy(update={"messages": messages})
    if "tool_usage" in gaps and request.tools:
        return Shaped(constrained_tools.constrained(request), constrained_tools.restored)
    if "structured_output" in gaps and request.reply_schema:
        request = _with_schema(request)
    return Shaped(request, dict)
