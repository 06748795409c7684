"""Records each request and its result in memory, for an agent whose manifest sets `memory.episodes`."""

from contextlib import suppress

from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError
from hivelet.protocol.worker.effects import Remember, effect_type
from hivelet.sdk.runtime.attempt import Attempt

_CHARACTERS = 2_000


async def note(attempt: Attempt, result: Json) -> None:
    """Stores two episodes: the request, and the result with the names of the tools and agents that were used."""
    task_config, task_input = attempt.task_config, attempt.task_input
    if not task_config.grant.memory.episodes:
        return
    requester = (
        "user" if task_config.chat or not task_config.origin.chain else task_config.origin.chain[-1].partition("/")[0]
    )
    given = {key: value for key, value in task_input.input.items() if key != "history"}
    request = " ".join(as_text(part) for part in (given.pop("text", ""), given) if part)
    side_effects = (each for each in attempt.journal.everything() if effect_type(each).has_side_effects)
    used = sorted({each.name for each in side_effects if each.kind != "step"})
    answer = (f"(used {', '.join(used)}) " if used else "") + ("" if result is None else as_text(result))
    for who, text in ((task_input.event.type if task_input.event else requester, request), (None, answer)):
        # The task's work is done, so a rule that refuses the episode must not fail the task.
        # The text is not passed as an argument to compare, because a replay may word it differently.
        with suppress(HiveletError):
            await attempt.journal.remote(
                Remember, "episode", None, kind="episode", who=who, text=text[:_CHARACTERS], automatic=True
            )
