"""Tasks and effects in OpenTelemetry's GenAI conventions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hivelet.link import messages as m
from hivelet.link.records import Outcome
from hivelet.link.transcript import Message, ModelReply, Part, ToolCall, ToolResult
from hivelet.resources.profile import ModelSpec
from hivelet.store.runs import Ended
from hivelet.values import Json

if TYPE_CHECKING:
    from hivelet.engine.outside import Prompt, Tried

# Where the conventions' name differs from LiteLLM's prefix.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


@dataclass(frozen=True)
class Span:
    name: str
    attributes: dict[str, Json]
    error: str | None
    """The reason alone: a message may quote what was asked."""
    content: dict[str, Json] = field(default_factory=dict)
    """Attributes that hold what users and models wrote."""
    client: bool = False


def _reason(outcome: Outcome) -> str | None:
    return outcome.error.reason if outcome.error else None


def agent_span(task: Ended) -> Span:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "hivelet",
        "gen_ai.agent.name": task.seat,
        "hivelet.task.id": task.id,
        "hivelet.task.name": task.name,
        "hivelet.task.attempts": task.attempts,
        "hivelet.worker.id": task.pod or None,
    }
    return Span(f"invoke_agent {task.seat}", attributes, task.reason)


def _part(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, ToolResult):
        return {"type": "tool_call_response", "id": part.id, "response": part.text}
    return {"type": part.type, "content": part.text}


def _message(message: Message) -> Json:
    return {"role": message.role, "parts": list(map(_part, message.parts))}


def model_span(request: "Prompt", model: ModelSpec, max_tokens: int, tried: "Tried") -> Span:
    outcome, used, written = tried.outcome, tried.used, tried.written
    provider, _, name = model.name.partition("/") if "/" in model.name else ("litellm", "", model.name)
    attributes: dict[str, Json] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": name,
        "gen_ai.request.max_tokens": max_tokens,
        "gen_ai.request.temperature": model.parameters.temperature,
        "gen_ai.output.type": "json" if request.reply_schema else None,
    }
    content: dict[str, Json] = {"gen_ai.input.messages": list(map(_message, request.messages))}
    if used and written is not None:
        attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.output_tokens"] = (
            used.tokens - written,
            written,
        )
        attributes["hivelet.usd"] = used.usd
    if outcome.value:
        reply = ModelReply.stored(outcome.value)
        finish = "length" if reply.cut else "tool_call" if reply.message.calls else "stop"
        attributes["gen_ai.response.finish_reasons"] = [finish]
        content["gen_ai.output.messages"] = [{**_message(reply.message), "finish_reason": finish}]
    return Span(f"chat {name}", attributes, _reason(outcome), content, client=True)


def tool_span(name: str, type: str, outcome: Outcome, arguments: Json = None) -> Span:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": type}
    content = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": outcome.value}
    return Span(
        f"execute_tool {name}",
        attributes,
        _reason(outcome),
        {key: each for key, each in content.items() if each is not None},
    )


def commit_span(commit: m.Commit) -> Span:
    kind, name = commit.header.kind, commit.header.name
    if kind == "tool":
        return tool_span(name, "function", commit.outcome)
    return Span(f"{kind} {name}", {}, _reason(commit.outcome))
