"""Creates, finds and ends the sessions of one caller."""

import secrets
import uuid
from collections.abc import Callable

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.features.sessions.store import SessionStore


def _new_token() -> str:
    return f"hs_{secrets.token_urlsafe(32)}"


def unknown_session() -> HiveletError:
    """Returns the error for a session that the caller cannot use.

    It is the same for every cause, so that it reveals nothing about another caller's sessions.
    """
    message = "That session is unknown, has expired, or is not this caller's at this agent. Start a new one."
    return HiveletError(Reason.NOT_FOUND, message)


class Sessions:
    """Manages the sessions of one caller in one namespace."""

    def __init__(self, store: SessionStore, retention_seconds: int, tenant: str, caller: str) -> None:
        self._store = store
        self._retention_seconds = retention_seconds
        self._tenant = tenant
        self._caller = caller

    async def create(self, agent: str, user: str, id: str | None, idle_seconds: int | None) -> tuple[str, Conversation]:
        """Starts a session, and returns its token and its conversation."""
        idle = idle_seconds or self._retention_seconds
        conversation = Conversation(
            caller=self._caller, user=user, agent=agent, id=id or uuid.uuid4().hex, idle_seconds=idle
        )
        await self._store.create(self._tenant, token := _new_token(), conversation)
        return token, conversation

    async def find(self, token: str) -> Conversation:
        conversation = await self._store.find(self._tenant, token)
        if conversation is None or conversation.caller != self._caller:
            raise unknown_session()
        return conversation

    async def keep(self, token: str, conversation: Conversation, *, rotate: bool = False) -> str:
        """Restarts a session's idle time, and returns the token to use from here on. `rotate` replaces the token."""
        new = _new_token() if rotate else None
        if not await self._store.keep(self._tenant, token, conversation, new):
            raise unknown_session()
        return new or token

    async def history(self, conversation: Conversation) -> list[Json]:
        """Returns what the user and the agent have said to each other in the conversation."""
        return (await self._store.turns(self._tenant, conversation.key)).text()

    async def end(self, token: str, conversation: Conversation) -> None:
        """Deletes a session, together with its conversation."""
        await self._store.end(self._tenant, token, conversation)


SessionsOf = Callable[[str, str], Sessions]
"""Builds the sessions of one caller, from a tenant and that caller's name."""
