"""Notes each request, and what came of it, for an agent with `memory.episodes`."""

from contextlib import suppress

from hivelet.errors import HiveletError
from hivelet.link import messages as m
from hivelet.sdk.attempt import Attempt
from hivelet.values import Json, as_text

_CHARACTERS = 2_000


async def note(attempt: Attempt, result: Json) -> None:
    brief, job = attempt.brief, attempt.job
    if not brief.grant.memory.episodes:
        return
    asker = "user" if brief.chat or not brief.origin.chain else brief.origin.chain[-1].partition("/")[0]
    given = {key: value for key, value in job.input.items() if key != "history"}
    request = " ".join(as_text(part) for part in (given.pop("text", ""), given) if part)
    used = sorted({each.name for each in attempt.journal.everything() if each.kind in ("tool", "call", "publish")})
    answer = (f"(used {', '.join(used)}) " if used else "") + ("" if result is None else as_text(result))
    for who, text in ((job.event.type if job.event else asker, request), (None, answer)):
        # The work is done, so a rule that refuses the note must not fail it. A replay may word the note otherwise.
        with suppress(HiveletError):
            await attempt.journal.remote(
                m.Remember, "episode", None, kind="episode", who=who, text=text[:_CHARACTERS], automatic=True
            )
