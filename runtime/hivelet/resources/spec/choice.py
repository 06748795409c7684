"""Defines how a manifest asks for a model, and how a status reports which model was selected."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel

from hivelet.capabilities.matching import Preference
from hivelet.capabilities.profiles import MAX_WEIGHT
from hivelet.resources.base import Model, ObjectName, excludes

Score = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=MAX_WEIGHT)]


class _ByDimension(Model):
    unknown_field = "Unknown dimension."

    @model_serializer(mode="wrap")
    def _without_absent(self, serialize: SerializerFunctionWrapHandler) -> object:
        return {name: value for name, value in serialize(self).items() if value is not None}

    @classmethod
    def of(cls, values: Mapping[str, float]) -> Self:
        return cls.model_validate({to_camel(name): round(value, 4) for name, value in values.items()})

    def given(self) -> dict[str, float]:
        """Returns the values that are set, under the snake_case names that `hivelet.capabilities` uses."""
        return {name: value for name, value in self if value is not None}


class Scores(_ByDimension):
    code_generation: Score | None = Field(None, description="Writing programs that run.")
    tool_usage: Score | None = Field(None, description="Calling the right tool, with the right arguments.")
    reasoning: Score | None = Field(None, description="Solving problems of several steps.")
    planning: Score | None = Field(None, description="Putting work in order.")
    structured_output: Score | None = Field(None, description="Writing JSON of a given shape.")
    context_span: Score | None = Field(None, description="Finding facts in a long text.")
    instruction_following: Score | None = Field(None, description="Following instructions.")


class Weights(_ByDimension):
    code_generation: Weight | None = Field(None, description="The weight of `codeGeneration`.")
    tool_usage: Weight | None = Field(None, description="The weight of `toolUsage`.")
    reasoning: Weight | None = Field(None, description="The weight of `reasoning`.")
    planning: Weight | None = Field(None, description="The weight of `planning`.")
    structured_output: Weight | None = Field(None, description="The weight of `structuredOutput`.")
    context_span: Weight | None = Field(None, description="The weight of `contextSpan`.")
    instruction_following: Weight | None = Field(None, description="The weight of `instructionFollowing`.")


class ModelChoice(Model):
    profile: ObjectName | None = Field(
        None, description="The name of a CapabilityProfile in this namespace. No other model is then used."
    )
    requires: Scores | None = Field(
        None, description="The minimum score that the work needs in each dimension, from 0 to 1."
    )
    weights: Weights | None = Field(
        None, description="How much each dimension counts. By default, a weight equals the dimension's requirement."
    )
    prefer: Preference | None = Field(
        None, description="How to choose among models that fit equally well. The default is `cheapest`."
    )
    max_usd_per_call: float | None = Field(
        None, ge=0, description="Excludes models whose typical call costs more than this, in US dollars."
    )
    max_seconds_per_call: float | None = Field(
        None, gt=0, description="Excludes models whose calls take longer than this, in seconds."
    )
    check_answers: bool | None = Field(
        None,
        description="Whether a model that was selected by `requires` has its answers checked, so that a stronger model "
        "is asked if one looks wrong. The default is true.",
    )

    checks = tuple(excludes("profile", other) for other in ("weights", "prefer", "maxUsdPerCall", "maxSecondsPerCall"))

    def with_requirements(self, requires: Scores | None, weights: Weights | None) -> Self:
        """Returns a copy in which one task's requirements and weights override those of this choice."""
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
    profile: str = Field(description="The name of the model's CapabilityProfile.")
    score: float = Field(1, description="How well the model fits the requirements, from 0 to 1.")
    gaps: Scores = Field(
        Scores(),
        description="How far the model is known to fall short in each dimension. Hivelet reinforces it in these "
        "dimensions.",
    )
    answer_checks: list[Literal["source", "agreement"]] | None = Field(
        None, description="The checks that the model's answers must pass, or else a stronger model is asked."
    )


class Choice(Model):
    ranking: list[Candidate] = Field(description="The models that the task may use, with the best fit first.")
    reason: str = Field(
        description="Why the first model was selected and, if another model answered, why that happened."
    )
