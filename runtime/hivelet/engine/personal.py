"""All that a namespace keeps of one user, for export and for forgetting."""

from collections.abc import AsyncIterator

from hivelet.engine.core import Engine
from hivelet.guardian.audit import AuditRecord
from hivelet.resources.catalog import Catalog
from hivelet.store.sessions import user_key
from hivelet.values import Json


async def export(engine: Engine, catalog: Catalog, whose: tuple[str, str] | None) -> AsyncIterator[Json]:
    """`whose` is a caller and a user. Without it, this gives what all users share."""
    key = user_key(*whose) if whose else ""
    async for scope, memory in engine.shelves.export(catalog.tenant, key):
        yield {**scope, **memory.model_dump(mode="json", exclude={"score"})}
    async for conversation in engine.sessions.export(catalog.tenant, key):
        yield conversation


async def forget(engine: Engine, catalog: Catalog, whose: tuple[str, str] | None, by: str) -> dict[str, int]:
    key = user_key(*whose) if whose else ""
    record = AuditRecord(namespace=catalog.namespace, caller=by, action="forget", digest=key, outcome="allow")
    memories, conversations = await engine.shelves.purge(catalog.tenant, key, record)
    return {"memories": memories, "conversations": conversations}
