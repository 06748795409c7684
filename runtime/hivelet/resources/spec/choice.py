"""How a manifest asks for a model, and what it is told of the choice."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel

from hivelet.capabilities.matching import Preference
from hivelet.capabilities.profiles import HEAVIEST
from hivelet.resources.base import Model, ObjectName, excludes

Score = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=HEAVIEST)]


class _ByDimension(Model):
    unknown_field = "Unknown dimension."

    @model_serializer(mode="wrap")
    def _without_absent(self, serialize: SerializerFunctionWrapHandler) -> object:
        return {name: value for name, value in serialize(self).items() if value is not None}

    @classmethod
    def of(cls, values: Mapping[str, float]) -> Self:
        return cls.model_validate({to_camel(name): round(value, 4) for name, value in values.items()})

    def given(self) -> dict[str, float]:
        """By the names of `hivelet.capabilities`."""
        return {name: value for name, value in self if value is not None}


class Scores(_ByDimension):
    code_generation: Score | None = Field(None, description="Writing programs that run.")
    tool_usage: Score | None = Field(None, description="Calling the right tool, with the right arguments.")
    reasoning: Score | None = Field(None, description="Solving problems of several steps.")
    planning: Score | None = Field(None, description="Putting work in order.")
    structured_output: Score | None = Field(None, description="Writing JSON of a given shape.")
    context_span: Score | None = Field(None, description="Finding facts in a long text.")
    instruction_following: Score | None = Field(None, description="Keeping to what it was told.")


class Weights(_ByDimension):
    code_generation: Weight | None = Field(None, description="Its weight.")
    tool_usage: Weight | None = Field(None, description="Its weight.")
    reasoning: Weight | None = Field(None, description="Its weight.")
    planning: Weight | None = Field(None, description="Its weight.")
    structured_output: Weight | None = Field(None, description="Its weight.")
    context_span: Weight | None = Field(None, description="Its weight.")
    instruction_following: Weight | None = Field(None, description="Its weight.")


class ModelChoice(Model):
    profile: ObjectName | None = Field(None, description="One CapabilityProfile of this namespace, and no other.")
    requires: Scores | None = Field(None, description="The least that the work needs, from 0 to 1 by dimension.")
    weights: Weights | None = Field(None, description="How much each dimension counts. The default is its need.")
    prefer: Preference | None = Field(None, description="What decides among equal scores. The default is `cheapest`.")
    max_usd_per_call: float | None = Field(None, ge=0, description="Leaves out models whose typical call costs more.")
    max_seconds_per_call: float | None = Field(None, gt=0, description="Leaves out models whose calls take longer.")

    checks = tuple(excludes("profile", other) for other in ("weights", "prefer", "maxUsdPerCall", "maxSecondsPerCall"))

    def needing(self, requires: Scores | None, weights: Weights | None) -> Self:
        """With one task's own needs over these."""
        update = {
            name: kind.of({**(base.given() if base else {}), **own.given()})
            for name, kind, base, own in (
                ("requires", Scores, self.requires, requires),
                ("weights", Weights, self.weights, None if self.profile else weights),
            )
            if own
        }
        return self.model_copy(update=update)


class Candidate(Model):
    profile: str = Field(description="Its CapabilityProfile.")
    score: float = Field(1, description="How well it fits, from 0 to 1.")
    gaps: Scores = Field(Scores(), description="By how much it is known to fall short. These are reinforced.")


class Choice(Model):
    ranking: list[Candidate] = Field(description="The models that it may use, the best fit first.")
    reason: str = Field(description="Why the first, and why any other answered.")
