"""Records each model call's prompt in its task's trace, in such a way that each message is stored once.

A prompt is a chain of links, each of which names one item and the link before it. So two prompts that begin alike share
those links, and a loop's record grows with the loop's length.
"""

from collections.abc import Sequence

from cachetools import TTLCache

from hivelet.base.pacing import yield_if_slow
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.records.traces import AttemptStart, TracedAttempt
from hivelet.gateway.features.models.ports import Prompt
from hivelet.gateway.features.models.prompts import ResolvedPrompt
from hivelet.protocol.base import Record
from hivelet.protocol.files import digest_of
from hivelet.protocol.history import ModelOffer
from hivelet.protocol.transcript import History, Message

_KNOWN_NAMES, _KNOWN_SECONDS = 200_000, 600


class TurnsReference(Record):
    """Stands in a recorded prompt for turns of a conversation or a thread, which are stored there alone."""

    history: History
    thread: str | None
    agent: str


def _named(content: Record) -> tuple[str, bytes]:
    stored = content.model_dump_json().encode()
    return digest_of(stored)[:32], stored


class PromptTracer:
    def __init__(self) -> None:
        self._known: TTLCache[tuple[str, str], set[str]] = TTLCache(_KNOWN_NAMES, _KNOWN_SECONDS, getsizeof=len)
        """The names that each task's trace is known to have. After a miss, a content is merely sent again."""

    async def attempt(
        self, context: EffectContext, resolved: ResolvedPrompt, prompt: Prompt, model: str, notes: Sequence[str]
    ) -> TracedAttempt:
        known = self._known.get((context.worker.tenant, context.effect.lease.task), set())
        parameters = prompt.parameters.model_dump(exclude_none=True) if prompt.parameters else {}
        offer, stored = _named(
            ModelOffer(tools=prompt.tools, reply_schema=prompt.reply_schema, must=prompt.must, parameters=parameters)
        )
        contents, link = {} if offer in known else {offer: stored}, ""
        for item in resolved.request.messages:
            if isinstance(item, History):
                name, stored = _named(TurnsReference(history=item, thread=resolved.threads[item], agent=resolved.agent))
                contents[name] = stored
            else:
                assert isinstance(item, Message)
                if (name := item.digest) not in known:
                    contents[name] = item.model_dump_json().encode()
                    await yield_if_slow()
            linked = f"{link} {name}".encode()
            if f"link {(link := digest_of(linked)[:16])}" not in known:
                contents[f"link {link}"] = linked
        start = AttemptStart(
            key=context.effect.key,
            model=model,
            prompt=link or "-",
            offer=offer,
            is_withheld=prompt.is_withheld,
            notes=list(notes),
        )
        return TracedAttempt(start, contents)

    def stored(self, context: EffectContext, attempt: TracedAttempt) -> None:
        """Notes that the trace now has an attempt's contents."""
        known = self._known.pop(key := (context.worker.tenant, context.effect.lease.task), set())
        known.update(attempt.contents)
        if len(known) <= _KNOWN_NAMES:
            self._known[key] = known
