"""Counts a model call, and describes it in OpenTelemetry's GenAI conventions."""

from hivelet.base import metrics
from hivelet.base.values import Json
from hivelet.gateway.core.records.budgets import Amount
from hivelet.gateway.core.telemetry.genai import Span, error_reason
from hivelet.gateway.features.models.ports import AttemptResult, Prompt
from hivelet.protocol.transcript import Attachment, Message, ModelReply, Part, ToolCall, ToolResult
from hivelet.resources.kinds.profile import ModelSpec

# These providers have a different name in the conventions than their prefix in LiteLLM.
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


def _part(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, ToolResult):
        return {"type": "tool_call_response", "id": part.id, "response": part.text}
    if isinstance(part, Attachment):
        return {"type": "file", "name": part.name}
    return {"type": part.type, "content": part.text}


def _message(message: Message) -> Json:
    return {"role": message.role, "parts": list(map(_part, message.parts))}


def model_span(request: Prompt, model: ModelSpec, max_tokens: int, result: AttemptResult) -> Span:
    outcome, used, written = result.outcome, result.used, result.written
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
    return Span(f"chat {name}", attributes, error_reason(outcome), content, client=True)


def count_usage(namespace: str, model: str, used: Amount | None) -> None:
    metrics.MODEL_TOKENS.labels(namespace, model).inc(used.tokens if used else 0)
    metrics.MODEL_USD.labels(namespace, model).inc((used and used.usd) or 0)


def count_call(namespace: str, model: str, attempt: AttemptResult) -> None:
    """Adds one attempt at a chat call to the metrics."""
    metrics.MODEL_CALLS.labels(namespace, model, "failed" if attempt.outcome.error else "answered").inc()
    metrics.MODEL_SECONDS.labels(namespace, model).observe(attempt.seconds)
    count_usage(namespace, model, attempt.used)
