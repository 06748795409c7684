"""Exports or deletes everything that a namespace stores about one user."""

from collections.abc import AsyncIterator

from hivelet.base.values import Json
from hivelet.gateway.core.records.conversations import user_key
from hivelet.gateway.features.memory.stores.collections import CollectionStore
from hivelet.gateway.features.sessions.store import SessionStore
from hivelet.guardian.audit import AuditRecord
from hivelet.resources.catalog import Catalog


class UserData:
    """Exports and deletes users' data.

    A user is identified by a caller, together with that caller's own name for the person.
    """

    def __init__(self, collections: CollectionStore, sessions: SessionStore) -> None:
        self._collections = collections
        self._sessions = sessions

    async def exists(self, catalog: Catalog, whose: tuple[str, str]) -> bool:
        """Says whether a user has any memory, conversation or thread."""
        key = user_key(*whose)
        return await self._sessions.owns_any(catalog.tenant, key) or await self._collections.has_any(
            catalog.tenant, key
        )

    async def export(self, catalog: Catalog, whose: tuple[str, str] | None) -> AsyncIterator[Json]:
        """Yields a user's memories and conversations.

        `whose` is a caller and a user. If it is None, this yields what all users share.
        """
        key = user_key(*whose) if whose else ""
        async for scope, memory in self._collections.export(catalog.tenant, key):
            yield {**scope, **memory.model_dump(mode="json", exclude={"score"})}
        async for conversation in self._sessions.export(catalog.tenant, key):
            yield conversation

    async def forget(self, catalog: Catalog, whose: tuple[str, str] | None, by: str) -> dict[str, int]:
        """Deletes a user's memories and conversations, and returns how many there were.

        `by` names the caller who asked, for the audit log.
        """
        key = user_key(*whose) if whose else ""
        record = AuditRecord(namespace=catalog.namespace, caller=by, action="forget", digest=key, outcome="allow")
        memories, conversations = await self._collections.purge(catalog.tenant, key, record)
        return {"memories": memories, "conversations": conversations}
