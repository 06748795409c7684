"""Tells a webhook of each question, at least once."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from hivelet.engine import clock
from hivelet.engine.core import OUTAGES, Engine
from hivelet.services.egress import Egress
from hivelet.store.questions import Question

log = logging.getLogger(__name__)
_RETRY_SECONDS = 15


class Notices:
    def __init__(self, engine: Engine, egress: Egress) -> None:
        self._engine = engine
        self._egress = egress

    async def serve(self) -> None:
        await clock.work_off(
            self._engine, partial(self._engine.questions.claim_notices, seconds=_RETRY_SECONDS), self._deliver
        )

    async def _deliver(self, namespace: str, tenant: str, id: str) -> None:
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
        if problem := await self._egress.post(url, namespace, body, claims, {}):
            log.warning("The notice of question %s in %s did not arrive: %s", question.id, asked.namespace, problem)
        return problem is None
