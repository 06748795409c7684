"""An Agent with no task of its own: a model, with all its tools."""

from hivelet.link.records import Outcome
from hivelet.sdk.attempt import Attempt
from hivelet.sdk.context import Context
from hivelet.values import Json, as_text

_LISTED_FILES = 50


def file_list(attempt: Attempt) -> list[str]:
    """The paragraph, if any, that tells a model with tools which files it has."""
    paths = sorted(attempt.inputs) if attempt.brief.grant.tools else []
    more = [f"and {len(paths) - _LISTED_FILES} more"] if len(paths) > _LISTED_FILES else []
    return ["Files: " + ", ".join([*(f"inputs/{path}" for path in paths[:_LISTED_FILES]), *more])] if paths else []


def _is_chat(history: Json) -> bool:
    return isinstance(history, list) and all(
        isinstance(each, dict)
        and each.keys() == {"role", "content"}
        and isinstance(each["content"], str)
        and each["role"] in ("system", "user", "assistant")
        for each in history
    )


async def follow_instructions(attempt: Attempt) -> Json:
    data, grant, event = dict(attempt.job.input), attempt.brief.grant, attempt.job.event
    text = data.pop("text", "")
    past = data.pop("history") if _is_chat(data.get("history")) else []
    about = event and f"The event {event.type}{f', about {event.subject}' if event.subject else ''}:"
    prompt = "\n\n".join([*(as_text(part) for part in (about, text, data) if part), *file_list(attempt)])
    tools = list(dict.fromkeys([*attempt.tools, *attempt.remote_tools, *grant.tools, *grant.agents]))
    reply, _ = await Context(attempt)._converse(
        prompt or "Follow your instructions.", past, None, None, tools, None, True
    )
    return reply


async def handle(attempt: Attempt) -> Outcome:
    return await attempt.in_workspace(lambda: follow_instructions(attempt))
