"""Formats a task's steps for a terminal: as one line each, or whole."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile

from hivelet.base.values import as_text
from hivelet.cli.output.text import duration, split_cost
from hivelet.guardian.invisible import visible
from hivelet.protocol.history import ModelAttempt, ShownMessage, ShownPart, StepDetail, StepRow

_LINE_CHARACTERS = 100


def _cost(attempts: Sequence[ModelAttempt]) -> str:
    groups = ([each.usage for each in attempts if each.is_confirmed is sure] for sure in (True, False))
    (tokens, usd), unsure = ((sum(each.tokens for each in group), sum(each.usd for each in group)) for group in groups)
    return split_cost(tokens, usd, *unsure)


def heading(step: StepRow) -> str:
    figures = ["" if step.seconds is None else duration(step.seconds), _cost(step.attempts)]
    return "  ".join(filter(None, [f"{step.kind} {step.name}", *figures]))


def line(step: StepRow) -> str:
    said = " ".join(" -> ".join(filter(None, [step.arguments, step.text])).split())
    said = f"{said[:_LINE_CHARACTERS]}..." if said[_LINE_CHARACTERS:] else said
    return f"{step.key:5} {step.state:9}  {heading(step)}  {said}"


def _attempt(attempt: ModelAttempt) -> str:
    usage, written = attempt.usage, attempt.written
    sides = f"{usage.tokens - written:,} in, {written:,} out" if attempt.is_confirmed and written is not None else ""
    took = "under way" if attempt.seconds is None else duration(attempt.seconds)
    error = f"{attempt.error.reason}: {attempt.error.message}" if attempt.error else ""
    return "  ".join(filter(None, [attempt.model, took, _cost([attempt]), sides, error, *attempt.notes]))


def _part(part: ShownPart) -> str:
    label = {"reasoning": "(reasoning)", "tool_call": f"(calls {part.name})", "file": f"(file {part.name})"}
    return " ".join(filter(None, [label.get(part.type), visible(part.text) if part.type == "tool_call" else part.text]))


def _titled(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text, '  ')}"


def _message(message: ShownMessage) -> str:
    tool = [part.name for part in message.parts if part.type == "tool_result"]
    return _titled(" ".join([message.role, *tool]).strip(), "\n".join(map(_part, message.parts)))


def whole(step: StepDetail, before: StepDetail | None) -> Iterator[str]:
    """Yields a step's parts. What a model call shares with the call `before` is named, and not repeated."""
    yield from step.missing
    yield from map(_attempt, step.attempts)
    if (offer := step.offer) and before and offer == before.offer:
        yield from [f"Tools offered: as in step {before.key}"] if offer.tools else []
    elif offer:
        tools = [f"{each.name}: {each.description}\n  {as_text(each.parameters)}" for each in offer.tools]
        yield from [_titled("Tools offered", "\n".join(tools))] if tools else []
        yield from [f"Schema of the reply: {as_text(offer.reply_schema)}"] if offer.reply_schema else []
        yield from [f"Parameters: {as_text(offer.parameters)}"] if offer.parameters else []
        yield from [f"The model had to {offer.must}."] if offer.must else []
    messages = step.messages or []
    pairs = zip(messages, (before and before.messages) or [], strict=False)
    if before and (shared := len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))):
        yield (
            f"(the first {shared} messages of step {before.key})"
            if shared > 1
            else f"(the first message of step {before.key})"
        )
        messages = messages[shared:]
    yield from map(_message, messages)
    if step.reply:
        title = (
            "Reply, cut off at max_tokens"
            if step.is_cut
            else "Reply"
            if step.state in ("completed", "kept")
            else "Reply so far"
        )
        yield _titled(title, "\n".join(map(_part, step.reply.parts)))
    if step.arguments is not None:
        yield _titled("Arguments", visible(step.arguments))
    if step.text:
        yield _titled("Error" if step.state == "failed" else "Result", step.text)
    yield from map(_part, step.files)
