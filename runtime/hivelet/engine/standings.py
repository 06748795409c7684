"""Each of a namespace's models as it stands: what was declared or measured, and what its calls have shown since."""

from collections.abc import Iterable
from dataclasses import replace

from hivelet.capabilities.profiles import PRIOR_OUTCOMES, TYPICAL_INPUT, TYPICAL_OUTPUT, ModelProfile
from hivelet.engine.core import Engine
from hivelet.engine.outside import Models
from hivelet.resources.catalog import Catalog
from hivelet.store.standings import Seen
from hivelet.values import digest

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


def _learnt(base: ModelProfile, seen: Seen) -> ModelProfile:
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


async def standings(
    engine: Engine, catalog: Catalog, names: Iterable[str], models: Models | None
) -> dict[str, ModelProfile]:
    """Without `models` there are no prices, and LiteLLM stays unloaded."""
    names, found = list(names), {}
    seen = await engine.standings.seen(catalog.tenant, [model_id(catalog, name) for name in names])
    for name, own in zip(names, seen, strict=True):
        found[name] = _learnt(catalog.profiles[name].standing(name, catalog.measured.get(name)), own)
        if models:
            # The same prompt for all, since that is the tasks' doing. The length of a reply is the model's.
            written = (TYPICAL_OUTPUT * PRIOR_OUTCOMES + own.written) / (PRIOR_OUTCOMES + own.calls)
            usd = await models.usual_cost(catalog.profiles[name], TYPICAL_INPUT, written)
            found[name] = replace(found[name], usd=usd)
    return found
