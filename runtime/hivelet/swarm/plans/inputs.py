"""Builds the input that a plan's task gets."""

from collections.abc import Mapping

from hivelet.base.values import Json, as_text
from hivelet.resources.spec.plan import PlanTask
from hivelet.resources.spec.references import resolve
from hivelet.sdk.runtime.attempt import Attempt


def input_of(attempt: Attempt, task: PlanTask, sources: Mapping[str, Json], results: Mapping[str, Json]) -> Json:
    """Returns the input of a task or an item. `sources` is what references may name, and `results` what it needs."""
    if task.tool:
        return {"tool": task.tool, "arguments": resolve(task.arguments or {}, sources)}
    given = {} if task.input is None else resolve(task.input, sources)
    known = {"item": sources["item"]} if "item" in sources else {}
    if task.instruction:
        instruction = as_text(resolve(task.instruction, sources))
        shape: Json = {} if task.output is None else {"output": task.output}
        shape |= {} if task.check is None else {"check": task.check, "tools": task.tools or []}
        return {**given, **shape, "text": with_context(attempt, {**results, **known}, instruction)}
    return {**attempt.task_input.input, **known} if task.input is None else given


def with_context(attempt: Attempt, results: Mapping[str, Json], instruction: str) -> str:
    """Returns a prompt with the goal, the input, the earlier results and the instruction.

    The instruction comes last, because a small model follows it best there.
    """
    given = dict(attempt.task_input.input)
    goal = given.pop("text", "")
    context = {"The overall goal": goal, "Input": given}
    paragraphs = [f"{title}: {as_text(value)}" for title, value in context.items() if value]
    paragraphs += [
        f"{'Item' if id == 'item' else f'Result of {id}'}: {as_text(value)}" for id, value in results.items()
    ]
    return "\n\n".join([*paragraphs, f"Your task: {instruction}"]) if paragraphs else instruction
