"""Serves the route that lists a namespace's models with their current scores."""

from dataclasses import replace

from starlette.requests import Request
from starlette.routing import Route

from hivelet.base.values import Json
from hivelet.capabilities.files import as_entry
from hivelet.capabilities.profiles import ModelProfile
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.http.routing import Router
from hivelet.resources.kinds.profile import Measured


def _with_measurement(profile: ModelProfile, measured: Measured | None) -> ModelProfile:
    """Adds which of a model's scores were measured, since a measurement may leave dimensions out."""
    if measured is None:
        return profile
    known = {"measured": list(measured.capabilities.given()), "measured_samples": measured.samples}
    return replace(profile, metadata={**profile.metadata, **known})


def routes(router: Router, profiles: LiveProfiles) -> list[Route]:
    async def models(request: Request, principal: Principal) -> list[Json]:
        await principal.must_call_or_read()
        found = await profiles.get(principal.catalog, principal.catalog.profiles)
        return [as_entry(_with_measurement(each, principal.catalog.measured.get(name))) for name, each in found.items()]

    return [router.route("GET", "/models/{namespace}", models)]
