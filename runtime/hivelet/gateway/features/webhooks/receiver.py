"""Verifies a webhook's request, and starts at most one run for each delivery."""

import asyncio
import logging
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache

from hivelet import limits
from hivelet.base.pacing import as_one_step
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs, PerNamespace
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.webhooks.payloads import WebhookDelivery
from hivelet.gateway.features.webhooks.signatures import RequestSignature, WebhookKey
from hivelet.gateway.features.webhooks.store import WebhookStore
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.gateway.storage.database import NamespaceUnavailable
from hivelet.guardian.grants import CallerInfo
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.webhooks import WEBHOOK_CALLER, WEBHOOK_GROUP, InboundWebhook, WebhookScheme

log = logging.getLogger(__name__)
REMEMBERED_SECONDS = {"github": 365 * 86_400, "slack": 7 * 86_400, "standard": 30 * 86_400}
"""How long a delivery is remembered. GitHub signs no timestamp, so nothing else stops a replay of its requests."""
_KEY_SECONDS, _SECRET_WAIT_SECONDS = 5, 8
_UNKNOWN_KEY = WebhookKey(os.urandom(32))


@dataclass(frozen=True)
class WebhookTarget:
    """Holds a webhook that exists and has a usable key."""

    catalog: Catalog
    agent: str
    spec: InboundWebhook
    key: WebhookKey


async def verified(signature: RequestSignature, target: WebhookTarget | None, body: bytes) -> WebhookTarget:
    """Returns the webhook if the signature matches. A request to an unknown webhook gets the same work and error."""
    key = target.key if target else _UNKNOWN_KEY
    if len(body) > limits.MIB:
        matches = await as_one_step(asyncio.to_thread(signature.matches, key, body))
    else:
        matches = signature.matches(key, body)
    if not (matches and target):
        raise signature.mismatch()
    return target


class WebhookReceiver:
    def __init__(self, store: WebhookStore, catalogs: Catalogs, secrets: Secrets, runs_in: PerNamespace[Runs]) -> None:
        self._store = store
        self._catalogs = catalogs
        self._secrets = secrets
        self._runs_in = runs_in
        self._keys: TTLCache[tuple[str, ...], asyncio.Task[WebhookKey | None]] = TTLCache(10_000, _KEY_SECONDS)

    async def find(self, namespace: str, agent: str, name: str, scheme: WebhookScheme) -> WebhookTarget | None:
        """Returns the webhook at a URL, or None if there is none of this scheme or its Secret cannot be used."""
        with suppress(NamespaceUnavailable, TimeoutError):
            catalog = await self._catalogs.find(namespace)
            webhooks = catalog.agents[agent].webhooks if catalog and agent in catalog.agents else []
            spec = next((each for each in webhooks if (each.name, each.verify) == (name, scheme)), None)
            if catalog and spec:
                # Requests share each read, even a failed one, so that a stranger cannot flood the API server or a log.
                source = (namespace, catalog.tenant, spec.secret.name, spec.secret.key, scheme)
                if (reading := self._keys.get(source)) is None:
                    reading = self._keys[source] = asyncio.create_task(self._read_key(namespace, agent, spec))
                key = await asyncio.wait_for(asyncio.shield(reading), _SECRET_WAIT_SECONDS)
                return WebhookTarget(catalog, agent, spec, key) if key else None
        return None

    async def _read_key(self, namespace: str, agent: str, spec: InboundWebhook) -> WebhookKey | None:
        try:
            return WebhookKey.parse(spec.verify, await self._secrets.get(namespace, spec.secret))
        except HiveletError as error:
            why = error.message
        except ValueError as error:
            why = f"The key `{spec.secret.key}` of the Secret `{spec.secret.name}` cannot be used: {error}."
        log.warning("The webhook `%s` of %s/%s refuses every request. %s", spec.name, namespace, agent, why)
        return None

    async def deliver(self, target: WebhookTarget, delivery: WebhookDelivery) -> tuple[str, bool]:
        """Returns the delivery's run, and whether this request started it.

        If the run is refused, this raises, and the same delivery may start a run later.
        """
        tenant, agent, spec = target.catalog.tenant, target.agent, target.spec
        noted = (tenant, f"{agent}/{spec.name}", digest(delivery.key), delivery.type, REMEMBERED_SECONDS[spec.verify])
        known = await self._store.note(*noted)
        if known.run:
            return known.run, False
        # GitHub does not sign the event's name, so a refused request must not get past a rule under another name.
        if spec.verify == "github" and known.type != delivery.type:
            raise HiveletError(Reason.DENIED, f"This payload first came as the event `{known.type}`.")
        # Many people can write through one webhook, so the run has no user whose memories it could read or change.
        caller = CallerInfo(name=f"{WEBHOOK_CALLER}{agent}:{spec.name}", groups=[WEBHOOK_GROUP], anonymous=True)
        input = {"text": delivery.text, "webhook": spec.name, "event": delivery.type, "payload": delivery.payload}
        runs, id = self._runs_in(target.catalog), uuid.uuid4().hex
        await runs.submit(Submission(id, agent, caller, input, files=delivery.files, tainted=True, once=known.once))
        if started := (await self._store.note(*noted)).run:
            return started, started == id
        outcome = (await runs.view(id)).outcome
        if outcome and outcome.error:
            raise HiveletError(outcome.error.reason, outcome.error.message)
        return id, True
