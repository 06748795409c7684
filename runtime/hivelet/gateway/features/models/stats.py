"""Computes each model's current scores, from its declared or measured ones and from the statistics of its calls."""

from collections.abc import Iterable
from dataclasses import replace

from hivelet.base.values import digest
from hivelet.capabilities.profiles import PRIOR_OUTCOMES, TYPICAL_INPUT, TYPICAL_OUTPUT, ModelProfile
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.store import ModelStats, ModelStore
from hivelet.resources.catalog import Catalog

_FIRST_OUTCOMES = 10
"""The number of outcomes that a model needs before they count, if it has no earlier figure.

With fewer, a single outcome would decide the score.
"""
_UNRATED_CODE = 0.5


def model_id(catalog: Catalog, name: str) -> str:
    """Returns the id under which a model's statistics are stored.

    The id changes with the model's server, parameters, scores or measurement, because the old statistics then no longer
    apply.
    """
    model, measured = catalog.profiles[name].model, catalog.measured.get(name)
    scores = catalog.profiles[name].capabilities
    parts = (
        model.name,
        model.base_url,
        # Storage format 1 filled in this default, and its statistics are stored under the resulting id.
        {"max_tokens": 4096} | model.parameters.plain(),
        scores and scores.plain(),
        measured and measured.plain(),
    )
    return digest(name, *parts)


def _with_stats(base: ModelProfile, stats: ModelStats) -> ModelProfile:
    model = base
    for name, (right, count) in stats.outcomes.items():
        if name in base.capabilities or count >= _FIRST_OUTCOMES:
            # A program that runs may still be wrong, so such successes never raise the score above its initial value.
            most = base.capabilities.get(name, _UNRATED_CODE) if name == "code_generation" else 1
            model = model.with_observation({name: min(right / count, most)}, count)
    prior = 0 if base.seconds is None else PRIOR_OUTCOMES
    seconds = ((base.seconds or 0) * prior + stats.seconds) / (prior + stats.calls) if stats.calls else base.seconds
    live = {"calls": stats.calls, "usd": stats.usd, "outcomes": {name: n for name, (_, n) in stats.outcomes.items()}}
    if not prior and 0 < stats.calls < _FIRST_OUTCOMES:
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
        for name, model_stats in zip(names, stats, strict=True):
            found[name] = _with_stats(
                catalog.profiles[name].initial_profile(name, catalog.measured.get(name)), model_stats
            )
            if priced:
                # Every model is priced for the same prompt, because the task decides the prompt's length. The reply's
                # length depends on the model.
                written = (TYPICAL_OUTPUT * PRIOR_OUTCOMES + model_stats.written) / (PRIOR_OUTCOMES + model_stats.calls)
                usd = await self._models.usual_cost(catalog.profiles[name], TYPICAL_INPUT, written)
                found[name] = replace(found[name], usd=usd)
        return found
