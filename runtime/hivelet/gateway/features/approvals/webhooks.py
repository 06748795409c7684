"""Tells a webhook of each question, at least once."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from hivelet.gateway.core.records.questions import Question
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.gateway.core.timers import PollDue
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.storage.database import OUTAGES

log = logging.getLogger(__name__)
_RETRY_SECONDS = 15


class ApprovalWebhooks:
    def __init__(self, store: QuestionStore, egress: Egress, poll_due: PollDue) -> None:
        self._store = store
        self._egress = egress
        self._poll_due = poll_due

    async def serve(self) -> None:
        await self._poll_due(partial(self._store.claim_webhooks, seconds=_RETRY_SECONDS), self._deliver)

    async def _deliver(self, namespace: str, tenant: str, id: str) -> None:
        with suppress(*OUTAGES):
            if found := await self._store.get(tenant, id):
                # A rule's name starts with its policy's namespace, where a short host name is looked up.
                places = {
                    (need.approval.notify.url, need.rule.partition("/")[0])
                    for need in found[0].needs
                    if need.approval.notify
                }
                if all(await asyncio.gather(*(self._post(found[0], *place) for place in places))):
                    await self._store.webhook_sent(tenant, id)

    async def _post(self, question: Question, url: str, namespace: str) -> bool:
        asked = question.asked
        body = asked.model_dump(include={"namespace", "run", "caller", "agent", "action", "subject", "rules", "risk"})
        body |= question.model_dump(mode="json", include={"id", "text", "expires"})
        claims = {"sub": asked.caller, "namespace": asked.namespace, "run": asked.run}
        if problem := await self._egress.post(url, namespace, body, claims, {}):
            log.warning("The notice of question %s in %s did not arrive: %s", question.id, asked.namespace, problem)
        return problem is None
