"""Each of a namespace's models as it stands: what was declared or measured, and what its calls have shown since."""

from collections.abc import Iterable
from dataclasses import replace

from hivelet.base.values import digest
from hivelet.capabilities.profiles import PRIOR_OUTCOMES, TYPICAL_INPUT, TYPICAL_OUTPUT, ModelProfile
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.store import ModelStats, ModelStore
from hivelet.resources.catalog import Catalog

_FIRST_OUTCOMES = 10
"""With no figure to start from, fewer would make one outcome a verdict."""
_UNRATED_CODE = 0.5


def model_id(catalog: Catalog, name: str) -> str:
    """What was learnt of a model does not hold for another server, other parameters or a new measurement."""
    model, measured = catalog.profiles[name].model, catalog.measured.get(name)
    scores = catalog.profiles[name].capabilities
    parts = (
        model.name,
        model.base_url,
        # Format 1 filled this default in, and what it learnt is stored under that id.
        {"max_tokens": 4096} | model.parameters.plain(),
        scores and scores.plain(),
        measured and measured.plain(),
    )
    return digest(name, *parts)


def _learnt(base: ModelProfile, seen: ModelStats) -> ModelProfile:
    model = base
    for name, (right, count) in seen.outcomes.items():
        if name in base.capabilities or count >= _FIRST_OUTCOMES:
            # A program that runs may still be wrong, so it is no reason to trust its model with harder ones.
            most = base.capabilities.get(name, _UNRATED_CODE) if name == "code_generation" else 1
            model = model.with_observation({name: min(right / count, most)}, count)
    prior = 0 if base.seconds is None else PRIOR_OUTCOMES
    seconds = ((base.seconds or 0) * prior + seen.seconds) / (prior + seen.calls) if seen.calls else base.seconds
    live = {"calls": seen.calls, "usd": seen.usd, "outcomes": {name: n for name, (_, n) in seen.outcomes.items()}}
    if not prior and 0 < seen.calls < _FIRST_OUTCOMES:
        live["time_is_unsure"] = True
    return replace(model, source=base.source, seconds=seconds, metadata={**base.metadata, **live})


class LiveProfiles:
    """Combines each model's declared or measured scores with what its calls have shown since."""

    def __init__(self, store: ModelStore, models: Models) -> None:
        self._store = store
        self._models = models

    async def get(self, catalog: Catalog, names: Iterable[str], *, priced: bool = True) -> dict[str, ModelProfile]:
        """Returns the current profile of each named model. Without `priced`, LiteLLM does not have to be loaded."""
        names, found = list(names), {}
        stats = await self._store.stats(catalog.tenant, [model_id(catalog, name) for name in names])
        for name, own in zip(names, stats, strict=True):
            found[name] = _learnt(catalog.profiles[name].standing(name, catalog.measured.get(name)), own)
            if priced:
                # The same prompt for all, since that is the tasks' doing. The length of a reply is the model's.
                written = (TYPICAL_OUTPUT * PRIOR_OUTCOMES + own.written) / (PRIOR_OUTCOMES + own.calls)
                usd = await self._models.usual_cost(catalog.profiles[name], TYPICAL_INPUT, written)
                found[name] = replace(found[name], usd=usd)
        return found
