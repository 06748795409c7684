"""Registers the schemas of event types, and validates events against them."""

import re

from hivelet import limits
from hivelet.base.schemas import confined_schema_problem, confined_value_problem
from hivelet.base.values import Json, check_json
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.features.events.store import EventStore
from hivelet.protocol.events import Event
from hivelet.resources.spec.topics import TOPIC

_URN = re.compile(r"urn:hivelet:schema:.+:([0-9]{1,9})")


class SchemaRegistry:
    """Holds one namespace's event schemas. Each type has a list of versions, numbered from 1."""

    def __init__(self, store: EventStore, tenant: str, namespace: str) -> None:
        self._store = store
        self._tenant = tenant
        self._namespace = namespace

    async def register(self, type: str, schema: Json, *, renew: bool = False) -> int:
        """Adds a schema to an event type, and returns its version.

        A schema that the type already has keeps its version. With `renew`, that is true only of the newest version, and
        an older schema is added again as the newest.
        """
        if not re.fullmatch(TOPIC, type) or len(type) > 200:
            raise HiveletError(Reason.INVALID_INPUT, "An event type must be 1 to 200 letters, digits or `-_.:`.")
        what = f"The schema of `{type}`"
        check_json(schema, what, Reason.INVALID_INPUT, limits.SCHEMA_BYTES)
        if problem := await confined_schema_problem(self._namespace, schema):
            raise HiveletError(Reason.INVALID_INPUT, f"{what} is not a valid JSON Schema: {problem}.")
        if version := await self._store.register(self._tenant, type, schema, renew):
            return version
        message = f"A namespace may have {limits.SCHEMA_TYPES} schemas, with {limits.SCHEMA_VERSIONS} versions each."
        raise HiveletError(Reason.TOO_LARGE, message)

    async def types(self) -> list[str]:
        """Returns the event types that have a schema."""
        return await self._store.types(self._tenant)

    async def newest(self) -> dict[str, int]:
        """Returns the newest version number of each event type."""
        return {type: await self._store.versions(self._tenant, type) for type in await self._store.types(self._tenant)}

    async def get(self, type: str, version: int | None) -> tuple[int, Json]:
        """Returns a version's number and its schema. A `version` of None means the newest."""
        newest = await self._store.versions(self._tenant, type)
        if not newest:
            fix = suggest(type, await self._store.types(self._tenant))
            raise HiveletError(Reason.NOT_FOUND, f"There is no schema of `{type}`. {fix}")
        if not 1 <= (version := newest if version is None else version) <= newest:
            raise HiveletError(Reason.NOT_FOUND, f"The schema of `{type}` has the versions 1 to {newest}.")
        return version, await self._store.schema(self._tenant, type, version)

    async def checked(self, event: Event, version: int | None = None) -> Event:
        """Validates an event's data, and returns the event with `dataschema` set to the version that it matches.

        An event whose type has no schema may have any data.
        """
        if named := _URN.fullmatch(str(getattr(event, "dataschema", ""))):
            version = int(named[1])
        if version is None and not await self._store.versions(self._tenant, event.type):
            return event
        version, schema = await self.get(event.type, version)
        if problem := await confined_value_problem(self._namespace, schema, event.data):
            message = f"The data of `{event.type}` does not fit version {version} of its schema: {problem}."
            raise HiveletError(Reason.INVALID_INPUT, message)
        return event.model_copy(update={"dataschema": f"urn:hivelet:schema:{event.type}:{version}"})
