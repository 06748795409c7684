"""Finds the profiles whose every call would be refused, so that their status can say so beforehand."""

import asyncio

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.budgets import unpriced_refusal
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.outbound.egress import Egress
from hivelet.guardian.policy import Policy
from hivelet.protocol.journal import Failure
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.profile import ProfileSpec

_LOOKUP_SECONDS = 2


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
