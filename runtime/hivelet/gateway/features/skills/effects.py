"""Authorises a call of `read_skill`, and copies the skill's archive to the run's files."""

import asyncio

from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.features.namespaces.stores.skills import SkillStore
from hivelet.gateway.features.tools.effects import check_grant
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import AuthorizeTool
from hivelet.protocol.worker.skills import OpenSkill
from hivelet.resources.spec.tools import READ_SKILL

_POLLS, _POLL_SECONDS = 40, 0.25


class SkillEffects:
    def __init__(self, store: SkillStore, files: FileStore) -> None:
        self._store = store
        self._files = files

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(OpenSkill, self.open_skill)

    async def open_skill(self, context: EffectContext, request: OpenSkill) -> Outcome:
        call = AuthorizeTool(
            lease=request.lease, key=request.key, header=request.header, tool=READ_SKILL, args=request.args
        )
        facts, id = check_grant(context, call), str(request.args.get("id"))
        if id not in (skills := context.snapshot.task_config.skills):
            raise HiveletError(Reason.INVALID_INPUT, f"There is no skill `{id[:100]}`. {suggest(id[:100], skills)}")
        archive = await self._archive(context, id, skills[id].digest)
        record = await context.authorize(facts)
        await self._files.add(context.worker.tenant, context.snapshot.run, [archive])
        return await context.record(Outcome(value=File.of(archive).model_dump()), audit=record)

    async def _archive(self, context: EffectContext, id: str, began_with: str | None) -> bytes:
        """Returns the version that the task began with or, if that is no longer kept, the current one."""
        current = context.catalog.skill_digests.get(context.worker.pool.owner, {}).get(id)
        # A catalog is published just before its archives are stored, so a task may have to wait for them.
        for _ in range(_POLLS):
            for digest in filter(None, (began_with, current)):
                if archive := await self._store.get(context.worker.tenant, digest):
                    return archive
            if current is None:
                break
            await asyncio.sleep(_POLL_SECONDS)
        raise HiveletError(Reason.NOT_FOUND, f"The files of the skill `{id}` are missing. See the Agent's status.")
