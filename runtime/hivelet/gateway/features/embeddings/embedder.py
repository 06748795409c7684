"""Embeds texts with a namespace's embedder.

A call to a provider's embedder is treated like any model call: the guardian checks it, and its cost is reserved and
then settled.
"""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from cachetools import LRUCache

from hivelet import limits
from hivelet.base.audit_log import log_decision
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.core.records.budgets import Shortfall, Spender, budget_refusal
from hivelet.gateway.core.stores.budgets import BudgetStore, Settlement
from hivelet.gateway.features.embeddings import vectors
from hivelet.gateway.features.embeddings.built_in import BuiltInEmbedder
from hivelet.gateway.features.embeddings.failure_events import FailureEvents
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.spans import count_usage
from hivelet.gateway.storage.database import retry_on_outage
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import CallerFacts, Facts, ModelFacts, RunFacts
from hivelet.guardian.grants import CallerInfo
from hivelet.guardian.verdicts import Verdict
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.profile import Embeddings, ProfileSpec

BATCH = 32
_BUILT_IN = "all-MiniLM-L6-v2, 8 bits"
_CACHE_BYTES = 32 * limits.MIB
_SETTLING_SECONDS = 45
Group = tuple[str, ...]


def _embedding_profile(catalog: Catalog) -> tuple[str, ProfileSpec] | None:
    return next(iter(catalog.embedders.items()), None)


def embedder_id(catalog: Catalog) -> str:
    """Returns the id of a namespace's embedder.

    Two vectors can be compared only if they were made under the same id.
    """
    chosen = _embedding_profile(catalog)
    return digest(chosen[1].model.name, chosen[1].model.base_url) if chosen else _BUILT_IN


def thresholds(catalog: Catalog) -> Embeddings:
    """Returns the similarity thresholds of a namespace's embedder, or the defaults."""
    chosen = _embedding_profile(catalog)
    return (chosen and chosen[1].embeddings) or Embeddings()


def vector_size_error() -> HiveletError:
    """Returns the error for an embedder whose vectors no longer have the size of the stored ones."""
    message = "The embedder's vector size has changed. To reindex, change its profile's `name` or `baseUrl`."
    return HiveletError(Reason.MODEL_ERROR, message)


class StoredText(Protocol):
    """Describes who stored a text. The rules for that author also apply whenever the text is embedded later."""

    @property
    def agent(self) -> str: ...

    @property
    def origin(self) -> CallerInfo: ...

    @property
    def tainted(self) -> bool: ...


class Embedder:
    """Turns texts into vectors, with the namespace's embedding profile or else with the built-in model.

    Where a method's `context` is None, the gateway acts for itself and not for a task.
    """

    def __init__(
        self, models: Models, budgets: BudgetStore, catalogs: Catalogs, pubsub: PubSub, failures: FailureEvents
    ) -> None:
        self._models = models
        self._built_in = BuiltInEmbedder()
        self._budgets = budgets
        self._catalogs = catalogs
        self._pubsub = pubsub
        self._failures = failures
        self._centroids: LRUCache[str, bytes] = LRUCache(_CACHE_BYTES, len)

    async def judge(
        self, catalog: Catalog, text: str, by: EffectContext | StoredText | None
    ) -> tuple[Facts, Verdict] | None:
        """Asks the guardian whether a text may be sent to the embedding provider, and returns the facts and verdict.

        Returns None for the built-in embedder, because nothing then leaves the gateway.
        """
        if (chosen := _embedding_profile(catalog)) is None:
            return None
        model = ModelFacts(profile=chosen[0], name=chosen[1].model.name, shared=chosen[0] in catalog.shared)
        parts: dict[str, Any] = {"model": model, "text": text}
        if isinstance(by, EffectContext):
            facts = by.actor.facts("model", **parts)
        elif by:
            caller = CallerFacts(name=by.origin.name, groups=by.origin.groups, chain=by.origin.chain)
            run = RunFacts(namespace=catalog.namespace, user=by.origin.user, tainted=by.tainted)
            facts = Facts(action="model", agent=by.agent, caller=caller, run=run, **parts)
        else:
            facts = Facts(action="model", run=RunFacts(namespace=catalog.namespace), **parts)
        verdict = await self._catalogs.policy(catalog).confined_judge(facts)
        if verdict.outcome == "ask":
            verdict = verdict.without_asking("an embedding")
        return facts, verdict

    async def embed(self, catalog: Catalog, texts: Sequence[str], context: EffectContext | None) -> list[bytes]:
        """Returns a unit vector for each text, as float32 bytes."""
        found: list[bytes] = []
        for start in range(0, len(texts), BATCH):
            # Some providers refuse an empty text.
            batch = [text.strip()[: limits.QUERY_CHARACTERS] or "." for text in texts[start : start + BATCH]]
            rows = await (self._remote(catalog, batch, context) if catalog.embedders else self._built_in.embed(batch))
            try:
                found += [vector for _, vector in zip(batch, vectors.packed(rows), strict=True)]
            except (ValueError, TypeError):
                raise HiveletError(
                    Reason.MODEL_ERROR, "The embedder's reply is not one vector for each text."
                ) from None
        return found

    async def _remote(self, catalog: Catalog, texts: list[str], context: EffectContext | None) -> Any:
        id, task = uuid.uuid4().hex, context.effect.lease.task if context else ""
        judged, chosen = await self.judge(catalog, "\n\n".join(texts), context), _embedding_profile(catalog)
        assert judged
        assert chosen
        facts, verdict = judged

        async def refuse(refusal: Verdict) -> None:
            record = AuditRecord.of(facts, refusal, task)
            await context.record_decision(record) if context else log_decision(record)
            raise HiveletError(refusal.reason, refusal.message)

        if verdict.outcome == "deny":
            await refuse(verdict)
        call = await self._models.prepare_embedding(catalog.namespace, *chosen, texts, catalog.shared.get(chosen[0]))
        by = (context.worker, context.effect) if context else catalog.tenant
        caps = (policy := self._catalogs.policy(catalog)).limits
        spender = context.spender(chosen[0]) if context else Spender("", chosen[0], "", "")
        seconds, record = call.seconds + _SETTLING_SECONDS, AuditRecord.of(facts, verdict, task)
        with self._pubsub.watch(catalog.tenant, "settled") as watch:
            while not (reserved := await self._budgets.reserve(by, id, call.most, spender, caps, seconds, record)):
                await watch.changed()
        if isinstance(reserved, Shortfall):
            await refuse(budget_refusal(reserved, call.most, chosen[0], policy.limit_sources))
        used = None
        try:
            result = await call.attempt(None)
            count_usage(catalog.namespace, chosen[0], used := result.used)
        finally:
            await retry_on_outage(partial(self._budgets.settle, catalog.tenant, Settlement(id, used)))
        if error := result.outcome.error:
            raise HiveletError(error.reason, error.message)
        return result.outcome.value

    async def similarities(
        self, catalog: Catalog, text: str, groups: Sequence[Group], context: EffectContext | None
    ) -> list[float] | None:
        """Returns the cosine similarity of a text to the centroid of each group of texts.

        Returns None if the embedder fails.
        """
        embedder = embedder_id(catalog)
        keys = {group: digest(catalog.tenant, embedder, group) for group in groups}
        known = {group: self._centroids[key] for group, key in keys.items() if key in self._centroids}
        missing = list({each: None for group in keys if group not in known for each in group})
        try:
            (vector,) = await self.embed(catalog, [text], context)
            embedded = dict(zip(missing, await self.embed(catalog, missing, context), strict=True))
            if any(len(other) != len(vector) for other in (*known.values(), *embedded.values())):
                self._centroids.clear()
                raise vector_size_error()
        except HiveletError as error:
            await self._failures.report(catalog, "embedder", context.actor.agent if context else "", error)
            return None
        for group in keys.keys() - known.keys():
            known[group] = self._centroids[keys[group]] = vectors.centroid([embedded[each] for each in group])
        return vectors.cosines(vector, [known[group] for group in groups])
