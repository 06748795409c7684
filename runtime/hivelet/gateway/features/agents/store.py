"""Reads what workers and the operator have reported about a namespace's agents."""

from dataclasses import dataclass

from hivelet.gateway.storage.database import Database
from hivelet.protocol.journal import Failure


@dataclass(frozen=True)
class WorkerReports:
    versions: dict[str, str]
    """The current version of each agent's code."""
    blocked: dict[str, Failure]
    """Why a queue cannot get a worker, by the queue's name."""
    load_errors: dict[str, Failure]
    """Why an agent's current code does not load."""


class AgentStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _hash(self, tenant: str, name: str) -> dict[str, str]:
        stored = await self._database.redis.hgetall(self._database.key(tenant, name))
        return {field.decode(): value.decode() for field, value in stored.items()}

    async def reports(self, tenant: str) -> WorkerReports:
        versions, errors = await self._hash(tenant, "versions:current"), {}
        for agent, stored in (await self._hash(tenant, "load_errors")).items():
            version, _, error = stored.partition(" ")
            if version == versions.get(agent, version):
                errors[agent] = Failure.model_validate_json(error)
        blocked = {
            queue: Failure.model_validate_json(why) for queue, why in (await self._hash(tenant, "blocked")).items()
        }
        return WorkerReports(versions, blocked, errors)
