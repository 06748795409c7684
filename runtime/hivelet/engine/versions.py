"""Keeps each version of an agent's code for the tasks that need it."""

from hivelet.engine.core import Engine
from hivelet.link.versions import CodeVersion, Rollout, StoredVersions
from hivelet.store.versions import VersionStore


async def roll_out(engine: Engine, tenant: str, rollout: Rollout) -> StoredVersions:
    return await VersionStore(engine.database).roll_out(tenant, rollout)


async def get(engine: Engine, tenant: str, agent: str, id: str) -> CodeVersion | None:
    return await VersionStore(engine.database).get(tenant, agent, id)
