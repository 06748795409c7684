"""Checks in tests that an agent's code is deterministic, by replaying each completed task as a crash would."""

import asyncio

from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.sdk.runtime.attempt import Attempt, Handler


def with_replay_check(handler: Handler) -> Handler:
    """Wraps a handler, so that each task runs twice and fails if the two passes request different effects."""
    first_passes: dict[str, dict[str, EffectSignature]] = {}

    async def handle(attempt: Attempt) -> Outcome:
        attempt.journal.first_pass = first = first_passes.pop(attempt.task, None)
        outcome = await handler(attempt)
        if first is None:
            first_passes[attempt.task] = attempt.journal.asked
            attempt.requeue()
            await asyncio.Future()
        for key, header in (first or {}).items():
            if key.isdecimal() and key not in attempt.journal.asked:
                message = f"The first pass asked for {header.kind} `{header.name}`, and the replay did not."
                raise HiveletError(Reason.JOURNAL_MISMATCH, message)
        return outcome

    return handle
