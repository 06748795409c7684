"""Tells a webhook of each question, at least once."""

import asyncio
import logging
from contextlib import suppress

import httpx2

from hivelet.engine.core import OUTAGES, Engine
from hivelet.errors import HiveletError
from hivelet.services.egress import Egress
from hivelet.store.questions import Question

log = logging.getLogger(__name__)
_LOOK_SECONDS = 0.5
_POST_SECONDS = 10
_RETRY_SECONDS = 15


class Notices:
    def __init__(self, engine: Engine, egress: Egress) -> None:
        self._engine = engine
        self._egress = egress

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(*OUTAGES):
                    for tenant in (await self._engine.catalogs.tenants()).values():
                        for id in await self._engine.questions.claim_notices(tenant, _RETRY_SECONDS):
                            group.create_task(self._deliver(tenant, id))
                await asyncio.sleep(_LOOK_SECONDS)

    async def _deliver(self, tenant: str, id: str) -> None:
        with suppress(*OUTAGES):
            if found := await self._engine.questions.get(tenant, id):
                # A rule's name starts with its policy's namespace, where a short host name is looked up.
                places = {
                    (need.approval.notify.url, need.rule.partition("/")[0])
                    for need in found[0].needs
                    if need.approval.notify
                }
                if all(await asyncio.gather(*(self._post(found[0], *place) for place in places))):
                    await self._engine.questions.noticed(tenant, id)

    async def _post(self, question: Question, url: str, namespace: str) -> bool:
        asked = question.asked
        body = asked.model_dump(include={"namespace", "run", "caller", "agent", "action", "subject", "rules", "risk"})
        body |= question.model_dump(mode="json", include={"id", "text", "expires"})
        claims = {"sub": asked.caller, "namespace": asked.namespace, "run": asked.run}
        try:
            url = await self._egress.checked(url, namespace)
            async with (
                asyncio.timeout(_POST_SECONDS),
                self._egress.client(claims, {}, _POST_SECONDS) as http,
                http.stream("POST", url, json=body) as reply,
            ):
                if reply.is_success:
                    return True
                problem = f"status {reply.status_code}"
        except HiveletError as error:
            problem = error.message
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            problem = type(error).__name__
        log.warning("The notice of question %s in %s did not get through: %s", question.id, asked.namespace, problem)
        return False
