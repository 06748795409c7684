"""Checks and stores the tasks, tools and event schemas that a worker finds when it loads an agent's code."""

from collections.abc import Callable

from hivelet.base.values import as_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.requests import Register
from hivelet.resources.pools import Role
from hivelet.resources.spec.topics import matches


class Registrar:
    """Accepts workers' registrations. Discovery, the agent card and the MCP server all read what it stores."""

    def __init__(self, catalogs: Catalogs, schemas: Callable[[str, str], SchemaRegistry]) -> None:
        self._catalogs = catalogs
        self._schemas = schemas

    async def register(self, worker: WorkerInfo, request: Register) -> dict[str, int]:
        """Stores a worker's registration and event schemas, and returns the version of each schema by its type."""
        catalog = await self._catalogs.get(worker.namespace)
        spec = catalog.agents.get(str(worker.pool))
        if spec is None:
            raise HiveletError(Reason.DENIED, "Only the worker of an Agent may register.")
        as_json(request.registration, "The schemas of the agent's tasks and tools", Reason.INVALID_CODE)
        allowed = {type: schema for type, schema in request.schemas.items() if matches(spec.events.publish, type)}
        for type in request.schemas:
            # An old version of the code must still start, even if the manifest no longer lists this type.
            if type not in allowed and not worker.old:
                message = f"The code has a schema for `{type}`, which is not in `events.publish`. Add the type there."
                raise HiveletError(Reason.DENIED, message)
        schemas = self._schemas(worker.tenant, worker.namespace)
        versions = {type: await schemas.register(type, schema) for type, schema in allowed.items()}
        if request.registration.code_version == spec.code_version and not worker.old:
            await self._catalogs.register(worker.tenant, worker.pool.owner, request.registration)
        if not worker.old:
            await self._catalogs.note_load_error(worker.tenant, worker.pool.owner, worker.code, None)
        return versions

    async def note_load_error(self, worker: WorkerInfo, error: Failure) -> None:
        """Stores why an agent's code does not load, for those who look at the agent."""
        if worker.pool.role is Role.AGENT and not worker.old:
            error = Failure.of(error.reason, error.message)
            await self._catalogs.note_load_error(worker.tenant, worker.pool.owner, worker.code, error)
