"""Notes each request, and what came of it, for an agent with `memory.episodes`."""

from contextlib import suppress

from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError
from hivelet.protocol.worker.effects import Remember, effect_type
from hivelet.sdk.runtime.attempt import Attempt

_CHARACTERS = 2_000


async def note(attempt: Attempt, result: Json) -> None:
    task_config, task_input = attempt.task_config, attempt.task_input
    if not task_config.grant.memory.episodes:
        return
    asker = (
        "user" if task_config.chat or not task_config.origin.chain else task_config.origin.chain[-1].partition("/")[0]
    )
    given = {key: value for key, value in task_input.input.items() if key != "history"}
    request = " ".join(as_text(part) for part in (given.pop("text", ""), given) if part)
    acted = (each for each in attempt.journal.everything() if effect_type(each).has_side_effects)
    used = sorted({each.name for each in acted if each.kind != "step"})
    answer = (f"(used {', '.join(used)}) " if used else "") + ("" if result is None else as_text(result))
    for who, text in ((task_input.event.type if task_input.event else asker, request), (None, answer)):
        # The work is done, so a rule that refuses the note must not fail it. A replay may word the note otherwise.
        with suppress(HiveletError):
            await attempt.journal.remote(
                Remember, "episode", None, kind="episode", who=who, text=text[:_CHARACTERS], automatic=True
            )
