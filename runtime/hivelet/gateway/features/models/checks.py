"""Finds the profiles whose calls would fail, so that a status or the console can say so beforehand."""

import asyncio

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.budgets import unpriced_refusal
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.stats import model_id
from hivelet.gateway.features.models.store import ModelStore
from hivelet.gateway.outbound.egress import Egress
from hivelet.guardian.policy import Policy
from hivelet.protocol.api import AgentProblem
from hivelet.protocol.journal import Failure
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.profile import ProfileSpec

_LOOKUP_SECONDS, _CREDENTIALS_SECONDS = 2, 20


async def _denied_address(egress: Egress, url: str, namespace: str) -> Failure | None:
    """A host that is unknown or slow to resolve does not count, because a call would try it again."""
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            await egress.checked(url, namespace)
    except TimeoutError:
        return None
    except HiveletError as error:
        return Failure.of(error.reason, error.message) if error.reason == Reason.DENIED else None
    return None


async def refused_profiles(catalog: Catalog, policy: Policy, models: Models, egress: Egress) -> dict[str, Failure]:
    """Returns the reason for each profile whose address is not allowed, or that has no price under a cap in dollars."""
    cap = next((name for name in ("usdPerDay", "usdPerMonth") if name in policy.limit_sources), None)

    async def refusal(name: str, profile: ProfileSpec) -> Failure | None:
        url, home = profile.model.base_url, catalog.shared.get(name, catalog.namespace)
        if url and (denied := await _denied_address(egress, url, home)):
            return denied
        if cap and await models.highest_price(profile) is None:
            verdict = unpriced_refusal(name, f"the GuardianPolicy `{policy.limit_sources[cap]}`", f"`limits.{cap}`")
            return Failure.of(verdict.reason, verdict.message)
        return None

    profiles = catalog.profiles | catalog.embedders
    found = await asyncio.gather(*(refusal(name, profile) for name, profile in profiles.items()))
    return {name: failure for name, failure in zip(profiles, found, strict=True) if failure}


class ProfileChecks:
    def __init__(self, store: ModelStore, models: Models, egress: Egress) -> None:
        self._store = store
        self._models = models
        self._egress = egress

    async def _missing_credentials(self, catalog: Catalog, name: str) -> Failure | None:
        try:
            async with asyncio.timeout(_CREDENTIALS_SECONDS):
                await self._models.check_credentials(
                    catalog.namespace, catalog.profiles[name], catalog.shared.get(name)
                )
        except TimeoutError:
            return None
        except HiveletError as error:
            return Failure.of(error.reason, error.message)
        return None

    async def problems(self, catalog: Catalog, policy: Policy) -> dict[str, AgentProblem]:
        """Returns what is wrong with each chat model that cannot be called, or whose last call failed."""
        names, found = list(catalog.profiles), {}
        refused = await refused_profiles(catalog, policy, self._models, self._egress)
        missing = await asyncio.gather(*(self._missing_credentials(catalog, name) for name in names))
        errors = await self._store.last_errors(catalog.tenant, [model_id(catalog, name) for name in names])
        for name, lacking, error in zip(names, missing, errors, strict=True):
            if why := refused.get(name) or lacking:
                found[name] = AgentProblem(
                    reason=why.reason, message=f"The model `{name}` cannot be called. {why.message}"
                )
            elif error:
                message = f"The last call of the model `{name}` failed."
                found[name] = AgentProblem(reason=Reason.MODEL_ERROR, message=message, detail=error)
        return found
