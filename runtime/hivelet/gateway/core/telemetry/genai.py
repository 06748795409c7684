"""Describes tasks and effects as spans that follow OpenTelemetry's GenAI conventions."""

from dataclasses import dataclass, field

from hivelet.base.values import Json
from hivelet.gateway.core.records.tasks import EndedTask
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Commit


@dataclass(frozen=True)
class Span:
    name: str
    attributes: dict[str, Json]
    error: str | None
    """The error's reason. Its message is left out, because that may quote the request."""
    content: dict[str, Json] = field(default_factory=dict)
    """The attributes that hold what users and models wrote."""
    client: bool = False


def error_reason(outcome: Outcome) -> str | None:
    return outcome.error.reason if outcome.error else None


def agent_span(task: EndedTask) -> Span:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "hivelet",
        "gen_ai.agent.name": task.pool,
        "hivelet.task.id": task.id,
        "hivelet.task.name": task.name,
        "hivelet.task.attempts": task.attempts,
        "hivelet.worker.id": task.pod or None,
    }
    return Span(f"invoke_agent {task.pool}", attributes, task.reason)


def tool_span(name: str, type: str, outcome: Outcome, arguments: Json = None) -> Span:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": type}
    content = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": outcome.value}
    return Span(
        f"execute_tool {name}",
        attributes,
        error_reason(outcome),
        {key: each for key, each in content.items() if each is not None},
    )


def commit_span(commit: Commit) -> Span:
    kind, name = commit.header.kind, commit.header.name
    if kind == "tool":
        return tool_span(name, "function", commit.outcome)
    return Span(f"{kind} {name}", {}, error_reason(commit.outcome))
