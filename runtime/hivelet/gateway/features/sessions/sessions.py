"""Sessions, for their caller."""

import secrets
import uuid
from collections.abc import Callable

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.conversations import Conversation as Context
from hivelet.gateway.features.sessions.store import SessionStore


def _new_token() -> str:
    return f"hs_{secrets.token_urlsafe(32)}"


def unknown_session() -> HiveletError:
    """One error for every cause, so that it tells nothing of another's sessions."""
    message = "That session is unknown, has expired, or is not this caller's at this agent. Start a new one."
    return HiveletError(Reason.NOT_FOUND, message)


class Sessions:
    def __init__(self, store: SessionStore, retention_seconds: int, tenant: str, caller: str) -> None:
        self._store = store
        self._retention_seconds = retention_seconds
        self._tenant = tenant
        self._caller = caller

    async def create(self, agent: str, user: str, id: str | None, idle_seconds: int | None) -> tuple[str, Context]:
        idle = idle_seconds or self._retention_seconds
        context = Context(caller=self._caller, user=user, agent=agent, id=id or uuid.uuid4().hex, idle_seconds=idle)
        await self._store.create(self._tenant, token := _new_token(), context)
        return token, context

    async def find(self, token: str) -> Context:
        context = await self._store.find(self._tenant, token)
        if context is None or context.caller != self._caller:
            raise unknown_session()
        return context

    async def keep(self, token: str, context: Context, *, rotate: bool = False) -> str:
        """Restarts its idle time, and gives its token from now on."""
        new = _new_token() if rotate else None
        if not await self._store.keep(self._tenant, token, context, new):
            raise unknown_session()
        return new or token

    async def history(self, context: Context) -> list[Json]:
        return (await self._store.turns(self._tenant, context.key)).text()

    async def end(self, token: str, context: Context) -> None:
        await self._store.end(self._tenant, token, context)


SessionsOf = Callable[[str, str], Sessions]
"""Builds the sessions of one caller, from a tenant and that caller's name."""
