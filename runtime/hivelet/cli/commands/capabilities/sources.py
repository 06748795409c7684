"""Turns the flags `--source`, `--require` and `--weight` into models and a task profile."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic.alias_generators import to_snake

from hivelet import limits
from hivelet.base.values import Json
from hivelet.capabilities import ModelProfile, TaskProfile, get_seed_profile, load_profiles, seed_catalog
from hivelet.capabilities.files import of_entry
from hivelet.capabilities.profiles import TYPICAL_INPUT, TYPICAL_OUTPUT
from hivelet.cli.commands.capabilities.profile_files import is_manifest, provenance_of
from hivelet.errors import BadValue, suggest
from hivelet.gateway.features.models.prices import bundled_table, listed_cost
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.manifests import load


def _holds_manifests(path: Path) -> bool:
    if path.is_dir() or is_manifest(path):
        return True
    with suppress(OSError, ValueError, RecursionError, TypeError), path.open("rb") as stream:
        return "apiVersion" in json.loads(stream.read(limits.MANIFEST_BYTES))
    return False


def _of_manifest(resource: ProfileResource) -> ModelProfile:
    model, provenance = resource.spec.initial_profile(resource.name), provenance_of(resource)
    with suppress(KeyError, TypeError):
        samples = sum(each["n"] for each in provenance["probe_results"])
        return replace(model, source="measured", samples=samples, metadata={**model.metadata, **provenance})
    return model


def models_in(sources: Sequence[str], live: Callable[[], list[Json]]) -> list[ModelProfile]:
    """Returns the models of all the sources. If two have the same name, the later source wins.

    As in a gateway, a model without a price gets LiteLLM's.
    """
    found: list[ModelProfile] = []
    for source in sources:
        if source == "seed":
            found += seed_catalog()
        elif source == "live":
            found += map(of_entry, live())
        elif _holds_manifests(path := Path(source)):
            profiles = [each for each in load([path]).resources if isinstance(each, ProfileResource)]
            found += [_of_manifest(each) for each in profiles if not each.spec.embeddings]
        else:
            found += load_profiles(path)
    if not found:
        raise BadValue(f"The catalog is empty: there is no model in {' or '.join(sources)}.")
    table = bundled_table()

    def priced(model: ModelProfile) -> ModelProfile:
        usd = listed_cost(table, str(model.metadata.get("name", model.model)), TYPICAL_INPUT, TYPICAL_OUTPUT)
        return replace(model, usd=usd) if model.usd is None else model

    return list({model.model: priced(model) for model in found}.values())


def named(models: Sequence[ModelProfile], names: Sequence[str]) -> list[ModelProfile]:
    by_name = {model.model: model for model in models}
    if any(model.source == "seed" for model in models):
        # The seed catalog lists no retired model, but still knows each by its name.
        by_name = {name: found for name in names if (found := get_seed_profile(name))} | by_name
    for name in names:
        if name not in by_name:
            raise BadValue(f"The catalog has no model `{name}`. {suggest(name, by_name)}")
    return [by_name[name] for name in names]


def dimension(name: str) -> str:
    """Returns a dimension's snake_case name, given either its Python or its manifest spelling."""
    return to_snake(name.strip())


def _numbers(flag: str, given: Sequence[str]) -> dict[str, float]:
    found: dict[str, float] = {}
    for pair in (pair for each in given for pair in each.split(",")):
        name, _, value = pair.partition("=")
        if dimension(name) in found:
            raise BadValue(f"`{flag}` has `{name}` twice. Keep one.")
        try:
            found[dimension(name)] = float(value)
        except ValueError:
            raise BadValue(f"`{flag} {pair}` has no number. Write `{flag} reasoning=0.6`.") from None
    return found


def task_of(requires: Sequence[str], weights: Sequence[str]) -> TaskProfile:
    task = TaskProfile(_numbers("--require", requires), _numbers("--weight", weights))
    for name in task.weights.keys() - task.capabilities.keys():
        raise BadValue(f"`--weight {name}` counts for nothing without `--require {name}=...`. Add that.")
    return task
