"""Sends each request for approval to the webhooks that its rules name, at least once."""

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
    """Notifies webhooks of requests for approval.

    If one webhook fails, all of that request's webhooks are notified again later.
    """

    def __init__(self, store: QuestionStore, egress: Egress, poll_due: PollDue) -> None:
        self._store = store
        self._egress = egress
        self._poll_due = poll_due

    async def serve(self) -> None:
        """Keeps claiming and sending the notifications that are due."""
        await self._poll_due("notices", partial(self._store.claim_webhooks, seconds=_RETRY_SECONDS), self._deliver)

    async def _deliver(self, namespace: str, tenant: str, id: str) -> None:
        with suppress(*OUTAGES):
            if found := await self._store.get(tenant, id):
                # A rule's name starts with its policy's namespace, where a short host name is looked up.
                webhooks = {
                    (requirement.approval.notify.url, requirement.rule.partition("/")[0])
                    for requirement in found[0].needs
                    if requirement.approval.notify
                }
                if all(await asyncio.gather(*(self._post(found[0], *webhook) for webhook in webhooks))):
                    await self._store.webhook_sent(tenant, id)

    async def _post(self, question: Question, url: str, namespace: str) -> bool:
        record = question.asked
        body = record.model_dump(include={"namespace", "run", "caller", "agent", "action", "subject", "rules", "risk"})
        body |= question.model_dump(mode="json", include={"id", "text", "expires"})
        claims = {"sub": record.caller, "namespace": record.namespace, "run": record.run}
        if problem := await self._egress.post(url, namespace, body, claims, {}):
            log.warning("Cannot notify the webhook of question %s in %s: %s", question.id, record.namespace, problem)
        return problem is None
