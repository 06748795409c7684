"""`ctx.session`."""

from hivelet.base.values import Json
from hivelet.protocol.transcript import Message
from hivelet.protocol.worker.effects import ReadThread
from hivelet.sdk.llm import turns
from hivelet.sdk.memory import Values
from hivelet.sdk.runtime.attempt import Attempt


def is_history(value: Json) -> bool:
    return isinstance(value, list) and all(
        isinstance(each, dict)
        and each.keys() == {"role", "content"}
        and isinstance(each["content"], str)
        and each["role"] in ("system", "user", "assistant")
        for each in value
    )


class TaskSession(Values):
    """The run's conversation. Its keys are this agent's own, and last as long as it does."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.journal, session=True)
        self._conversation = attempt.task_config.conversation
        self._input = attempt.task_input.input

    @property
    def id(self) -> str | None:
        """The conversation of a run from A2A, `hivelet send`, `chat` or the console."""
        return self._conversation.context if self._conversation else None

    async def history(self) -> list[dict[str, str]]:
        """The earlier turns, each message with `role` and `content`. A request may bring its own, as `history`."""
        if is_history(self._input.get("history")):
            return list(self._input["history"])
        if self._conversation and self._conversation.follows:
            return list((await self._journal.remote(ReadThread, "session", None, text=True)).value)
        return []


async def past_of(attempt: Attempt) -> turns.Past:
    """The same turns for a model, which also gets the tool calls and results between them."""
    if is_history(brought := attempt.task_input.input.get("history", False)):
        return list(map(Message.from_chat, brought))
    conversation = attempt.task_config.conversation
    return await turns.earlier(attempt.journal) if conversation and conversation.follows else []
