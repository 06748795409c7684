"""Sessions, for their caller."""

import secrets
import uuid

from hivelet.engine.core import Engine
from hivelet.errors import HiveletError, Reason
from hivelet.store.sessions import Context as Context
from hivelet.values import Json


def _new_token() -> str:
    return f"hs_{secrets.token_urlsafe(32)}"


def unknown_session() -> HiveletError:
    """One error for every cause, so that it tells nothing of another's sessions."""
    message = "That session is unknown, has expired, or is not this caller's at this agent. Start a new one."
    return HiveletError(Reason.NOT_FOUND, message)


class Sessions:
    def __init__(self, engine: Engine, tenant: str, caller: str) -> None:
        self._engine, self._store = engine, engine.sessions
        self._tenant, self._caller = tenant, caller

    async def create(self, agent: str, user: str, id: str | None, idle_seconds: int | None) -> tuple[str, Context]:
        idle = idle_seconds or self._engine.config.retention_seconds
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
