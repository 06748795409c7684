"""Gives advice about a namespace's models, in cases where its manifests are valid."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic.alias_generators import to_camel

from hivelet.errors import HiveletError
from hivelet.resources.catalog import Catalog


def unscored(catalog: Catalog, name: str) -> Iterator[str]:
    """Yields a warning for each model that an Agent or a Swarm may select without knowing the scores that it needs."""
    for choice in catalog.model_choices(name):
        with suppress(HiveletError):
            needed = [
                dimension for dimension, least in (choice.requires.given() if choice.requires else {}).items() if least
            ]
            eligible = catalog.eligible(choice)
            for profile in eligible if len(eligible) > 1 else ():
                spec = catalog.profiles[profile]
                known = spec.initial_profile(profile).capabilities
                unknown = [f"`{to_camel(each)}`" for each in needed if each not in known]
                if not spec.measure and (unknown or not known):
                    yield (
                        f"The model `{profile}` has no score{f' for {unknown[0]}' if unknown else 's'}, so its place "
                        f"in the ranking is a guess. Measure it with `hivelet capabilities profile {spec.model.name}`, "
                        "or give its profile `capabilities`."
                    )
