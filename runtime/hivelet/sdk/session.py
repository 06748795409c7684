"""Implements `ctx.session`, the conversation that a run belongs to."""

from hivelet.base.values import Json
from hivelet.protocol.transcript import Message
from hivelet.protocol.worker.effects import ReadThread
from hivelet.sdk.llm import turns
from hivelet.sdk.memory import Values
from hivelet.sdk.runtime.attempt import Attempt


def is_history(value: Json) -> bool:
    """Returns whether a value is a list of chat messages, each with only a `role` and a text `content`."""
    return isinstance(value, list) and all(
        isinstance(each, dict)
        and each.keys() == {"role", "content"}
        and isinstance(each["content"], str)
        and each["role"] in ("system", "user", "assistant")
        for each in value
    )


class TaskSession(Values):
    """Reads the history of the run's conversation, and stores values in it.

    The values belong to this agent alone, and last as long as the conversation does.
    """

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.journal, session=True)
        self._conversation = attempt.task_config.conversation
        self._input = attempt.task_input.input

    @property
    def id(self) -> str | None:
        """The conversation's id, or None. Runs from A2A, `hivelet send`, `hivelet chat` and the console have one."""
        return self._conversation.context if self._conversation else None

    async def history(self) -> list[dict[str, str]]:
        """Returns the messages of the earlier turns, each as a dict with `role` and `content`.

        If the request has its own messages in the input field `history`, those are returned instead.
        """
        if is_history(self._input.get("history")):
            return list(self._input["history"])
        if self._conversation and self._conversation.follows:
            return list((await self._journal.remote(ReadThread, "session", None, text=True)).value)
        return []


async def earlier_turns(attempt: Attempt) -> turns.Past:
    """Returns the earlier turns for a model. Unlike `history`, these include the tool calls and their results."""
    if is_history(from_request := attempt.task_input.input.get("history", False)):
        return list(map(Message.from_chat, from_request))
    conversation = attempt.task_config.conversation
    return await turns.earlier(attempt.journal) if conversation and conversation.follows else []
