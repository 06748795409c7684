"""Resolves the references in a model call, to stored turns and to messages that were sent before."""

from dataclasses import dataclass
from itertools import accumulate

from cachetools import TTLCache

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.features.models.ports import Prompt
from hivelet.gateway.features.sessions.effects import SessionEffects
from hivelet.gateway.features.sessions.transcript import Transcript
from hivelet.protocol.tool_results import READ_RESULT, cleared
from hivelet.protocol.transcript import History, Message, Overflow, summary_message
from hivelet.protocol.worker.effects import Complete
from hivelet.protocol.worker.link import RESEND

_KEPT_BYTES = 32 * limits.MIB
_KEPT_SECONDS = 600
_OBJECT_BYTES = 1_000


def _size(message: Message) -> int:
    texts = (value for part in message.parts for value in vars(part).values() if isinstance(value, str))
    objects = 1 + len(message.parts) + sum(len(each.pictures) for each in message.attachments)
    return sum(map(len, texts)) + len(message.model) + len(message.agent) + _OBJECT_BYTES * objects


class SentMessages:
    """Caches the messages that tasks have recently sent to this gateway, so that a call can name them by digest.

    If a message is not in the cache, the worker sends it again.
    """

    def __init__(self) -> None:
        self._messages: TTLCache[tuple[str, str, str], Message] = TTLCache(_KEPT_BYTES, _KEPT_SECONDS, getsizeof=_size)

    def resolve(self, worker: WorkerInfo, request: Complete) -> Complete:
        """Returns the request with each digest replaced by its message, and caches the request's messages."""
        task = (str(worker), request.lease.task)
        try:
            found = [self._messages[*task, each] if isinstance(each, str) else each for each in request.messages]
        except KeyError:
            raise HiveletError(RESEND, "This gateway does not have a message that the call names.") from None
        # The total size is checked here, because a short digest can name a long message any number of times.
        if any(size > _KEPT_BYTES for size in accumulate(_size(each) for each in found if isinstance(each, Message))):
            message = f"The messages of a model call may have {limits.mib(_KEPT_BYTES)}. Pass large data as files."
            raise HiveletError(Reason.TOO_LARGE, message)
        for each in request.messages:
            if isinstance(each, Message):
                self._messages[*task, each.digest] = each
        return request.model_copy(update={"messages": found})


def messages_of(transcript: Transcript, history: History, agent: str, *, withhold: bool) -> list[Message]:
    """Returns the messages that take the place of a reference to stored turns, in a call of `agent`."""
    messages = [Message.of("system", f"[{transcript.gap}]")] if transcript.gap else []
    messages += [summary_message(history.summary)] if history.summary else []
    for turn in transcript.turns:
        messages += turn.messages(agent, withhold=withhold and turn.was_denied)
    return list(map(cleared, messages)) if history.cleared else messages


@dataclass(frozen=True)
class ResolvedPrompt:
    """Holds a model call, together with the stored turns that it refers to."""

    request: Complete
    agent: str
    transcripts: dict[History, Transcript]
    threads: dict[History, str | None]
    """The id under which the turns of each reference are stored."""

    @property
    def tainted(self) -> bool:
        return any(each.tainted for each in self.transcripts.values())

    @property
    def has_denied_turn(self) -> bool:
        return any(turn.was_denied for each in self.transcripts.values() for turn in each.turns)

    @property
    def gaps(self) -> list[str]:
        """Returns a note for each transcript that lacks some of its turns."""
        return [each.gap for each in self.transcripts.values() if each.gap]

    def _messages(self, item: Message | History | str, withhold: bool) -> list[Message]:
        assert not isinstance(item, str)
        if isinstance(item, Message):
            return [item]
        return messages_of(self.transcripts[item], item, self.agent, withhold=withhold)

    def prompt(self, *, withhold: bool = False) -> Prompt:
        """Builds the prompt. With `withhold`, a denied turn keeps only its outcome and the names of its tools."""
        request = self.request
        parts = [self._messages(item, withhold) for item in request.messages]
        messages, past = [each for part in parts for each in part], sum(map(len, parts[: request.past]))
        tools, results = request.tools, (each.tool_result for each in messages[:past])
        # The worker does not have the stored turns, so it cannot know that one of them refers to this tool.
        is_abridged = any(each and each.whole for each in results) or any(each.summary for each in self.transcripts)
        if request.may_overflow and tools and is_abridged and all(each.name != READ_RESULT.name for each in tools):
            tools = [*tools, READ_RESULT]
        return Prompt(
            messages,
            past,
            tools,
            request.reply_schema,
            request.must,
            request.stream,
            may_overflow=request.may_overflow,
            parameters=request.parameters,
            is_withheld=withhold,
        )

    def with_turns(self, overflow: Overflow) -> Overflow:
        """Adds the size of each stored turn, from which the worker decides how many to summarise."""
        sizes = []
        for history in (each for each in self.request.messages if isinstance(each, History)):
            transcript = self.transcripts[history]
            turns = [turn.messages(self.agent) for turn in transcript.turns]
            whole = [sum(each.tokens for each in turn) for turn in turns]
            short = [sum(cleared(each).tokens for each in turn) for turn in turns]
            # A turn that was not read counts for much, so that the worker takes only a few of them at a time.
            unread = [(overflow.room // 8,) * 2] * transcript.unread
            sizes.append([*unread, *zip(short if history.cleared else whole, short, strict=True)])
        return overflow.model_copy(update={"turns": sizes})


async def resolve_prompt(context: EffectContext, request: Complete, sessions: SessionEffects) -> ResolvedPrompt:
    """Reads the stored turns that a model call refers to."""
    histories = [each for each in request.messages if isinstance(each, History)]
    transcripts = {each: await sessions.transcript(context, each) for each in histories}
    threads = {each: sessions.key_of(context, each.thread) for each in histories}
    return ResolvedPrompt(request, context.actor.agent, transcripts, threads)
