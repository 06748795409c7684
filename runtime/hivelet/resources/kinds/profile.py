from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hivelet import limits
from hivelet.capabilities.profiles import TYPICAL_INPUT, TYPICAL_OUTPUT, ModelProfile
from hivelet.capabilities.profiles import CapabilityProfile as Capabilities
from hivelet.capabilities.seed import get_seed_profile
from hivelet.resources.base import Column, Model, Name, Resource, Rule, Status, Url, condition_columns, excludes
from hivelet.resources.spec.choice import Scores
from hivelet.resources.spec.common import KeyRef

# Some of these end up in a provider's host name or path, so none may hold a dot or a slash.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][-A-Za-z0-9]*$", max_length=64)]
ModelName = Annotated[str, Field(pattern=r"^([a-z_]+/)?[A-Za-z0-9][-A-Za-z0-9_.:]*$", max_length=200)]


class Parameters(Model):
    """A closed list: LiteLLM's other arguments include endpoints, file paths and credentials."""

    model_config = ConfigDict(alias_generator=None)

    temperature: float | None = Field(None, ge=0, description="How random the sampling is.")
    top_p: float | None = Field(None, ge=0, le=1, description="The probability mass to sample from.")
    top_k: int | None = Field(None, ge=0, description="The number of tokens to sample from.")
    max_tokens: int | None = Field(
        None,
        ge=1,
        description="The longest reply, with its reasoning. The default is 32,000 for a model that is known to think, "
        "8,192 for another known one, and 16,384 for an unknown one. It shrinks to fit the model and the budget.",
    )
    stop: list[str] | None = Field(None, description="Texts that end a reply.")
    seed: int | None = Field(None, description="Makes sampling repeatable, where the provider can.")
    presence_penalty: float | None = Field(None, description="Discourages tokens that have appeared.")
    frequency_penalty: float | None = Field(None, description="Discourages tokens by how often they have.")
    reasoning_effort: Word | None = Field(
        None, description="How much the model thinks, such as `none`, `low` or `high`."
    )
    enable_thinking: bool | None = Field(
        None, description="Turns thinking on or off, for an open model on vLLM, SGLang, llama.cpp or Ollama."
    )
    verbosity: Word | None = Field(None, description="How much OpenAI's models write: `low`, `medium` or `high`.")
    parallel_tool_calls: bool | None = Field(None, description="Whether one reply may hold several tool calls.")
    store: bool | None = Field(None, description="Whether OpenAI keeps prompts and replies. The default is false.")
    base_model: ModelName | None = Field(
        None, description="The model behind a name of your own, such as `azure/gpt-6-luna` for an Azure deployment."
    )
    num_ctx: int | None = Field(None, ge=1, description="Ollama's context window. The default is 32,768.")
    timeout: float | None = Field(
        None, gt=0, description="Seconds to wait for a reply. The default is 300, or 10 for embeddings."
    )
    api_version: Word | None = Field(None, description="Azure's API version.")
    aws_region_name: Word | None = Field(None, description="Bedrock's region.")


class SecretParameters(Model):
    model_config = ConfigDict(alias_generator=None)

    aws_access_key_id: KeyRef | None = Field(None, description="For Bedrock.")
    aws_secret_access_key: KeyRef | None = Field(None, description="For Bedrock.")
    aws_session_token: KeyRef | None = Field(None, description="For Bedrock.")
    azure_ad_token: KeyRef | None = Field(None, description="For Azure OpenAI.")


class ModelSpec(Model):
    name: str = Field(min_length=1, description="A LiteLLM model name, such as `ollama_chat/qwen3:8b`.")
    base_url: Url | None = Field(None, description="The server, if not the provider's own.")
    api_key_secret: KeyRef | None = Field(None, description="The Secret that holds its API key.")
    secret_parameters: SecretParameters = Field(
        SecretParameters(), description="Other credentials, each from a Secret."
    )
    parameters: Parameters = Field(Parameters(), description="Passed to LiteLLM with every call.")

    @property
    def host(self) -> str:
        """Its server, or else its provider. A path or a query may hold a key."""
        return self.base_url.split("/")[2] if self.base_url else self.name.partition("/")[0]

    @property
    def listed_name(self) -> str:
        """The name by which catalogs know the model."""
        return self.parameters.base_model or self.name.replace("/responses/", "/", 1)

    def secrets(self) -> dict[str, KeyRef]:
        """Each LiteLLM argument that comes from a Secret."""
        named = {"api_key": self.api_key_secret, **dict(self.secret_parameters)}
        return {argument: ref for argument, ref in named.items() if ref}


class Cost(Model):
    input_per_million: float = Field(ge=0, description="USD for a million input tokens.")
    output_per_million: float = Field(ge=0, description="USD for a million output tokens.")

    def of(self, input: float, output: float) -> float:
        return (input * self.input_per_million + output * self.output_per_million) / 1e6


class Embeddings(Model):
    min_score: float = Field(0.43, ge=0, le=1, description="The least cosine at which a swarm routes by examples.")
    margin: float = Field(0.07, ge=0, le=1, description="How far the best member must then be ahead of the next.")


class Measure(Model):
    swarm: Name = Field(description="The Swarm whose run it is. Its `zombies.tools` must have `run_python`.")
    n_min: int = Field(10, ge=1, le=limits.PROBE_SAMPLES, description="The fewest samples of each probe.")
    n_max: int = Field(40, ge=1, le=limits.PROBE_SAMPLES, description="The most samples of each probe.")
    seed: int = Field(0, ge=0, le=2**31, description="What the samples are made from. Change it to measure again.")

    checks = (
        Rule(
            "self.nMin <= self.nMax",
            lambda given: given["nMin"] <= given["nMax"],
            "`nMin` is above `nMax`. Lower `nMin`, or raise `nMax`.",
        ),
    )


class Measured(Model):
    capabilities: Scores = Field(description="The scores.")
    samples: int = Field(description="The samples behind them.")
    seconds_per_call: float | None = Field(None, description="How long a probe's call took.")


class ProfileSpec(Model):
    model: ModelSpec = Field(description="How to reach the model.")
    capabilities: Scores | None = Field(
        None, description="What it can do, from 0 to 1 by dimension. The default is the seed catalog's estimate."
    )
    seconds_per_call: float | None = Field(None, ge=0, description="How long a call takes, until calls show it.")
    measure: Measure | None = Field(None, description="Probes it. The scores go into the status, and replace others.")
    cost: Cost | None = Field(None, description="Its price. The default is LiteLLM's bundled one.")
    context_tokens: int | None = Field(
        None, ge=256, description="Its context window. Without it, a prompt is shortened when the provider refuses it."
    )
    embeddings: Embeddings | None = Field(
        None,
        description="With this, even as `{}`, it is no chat model, and replaces the namespace's built-in embedder.",
    )

    checks = tuple(excludes("embeddings", other) for other in ("capabilities", "secondsPerCall", "measure"))

    def standing(self, name: str, measured: Measured | None = None) -> ModelProfile:
        """Before any call."""
        seed = get_seed_profile(self.model.listed_name)
        layers = {
            "seed": seed.capabilities if seed else {},
            "declared": self.capabilities.given() if self.capabilities else {},
            "measured": measured.capabilities.given() if measured else {},
        }
        return ModelProfile(
            name,
            Capabilities({key: score for layer in layers.values() for key, score in layer.items()}),
            source=next((source for source in reversed(layers) if layers[source]), "none"),
            samples=measured.samples if measured else 0,
            usd=self.cost.of(TYPICAL_INPUT, TYPICAL_OUTPUT) if self.cost else None,
            seconds=measured.seconds_per_call if measured else self.seconds_per_call,
            metadata={"name": self.model.name},
        )


class ProbeStatus(Model):
    id: str = Field(description="Its dimension and difficulty.")
    successes: int = Field(description="The right replies.")
    # Not `n`, which Kubernetes reads as false.
    samples: int = Field(description="All its samples.")
    seconds: float = Field(description="Of all its calls.")
    cut: int = Field(description="The wrong replies that ended at `max_tokens`.")
    low: float = Field(description="The lower end of its rate's 95% Wilson interval.")
    high: float = Field(description="The upper end.")


class MeasurementStatus(Model):
    of: str = Field(description="A digest of what was measured, and how. Another one starts it again.")
    suite: int = Field(description="The version of the probes.")
    host: str = Field(description="The model's server or provider.")
    temperature: float | None = Field(None, description="The model's, if it has one.")
    task_id: str = Field(description="Its run.")
    tries: int = Field(description="The runs so far. After an outage, a new one goes on from the last.")
    generations: str | None = Field(None, description="Of this and its Swarm, when that run began.")
    probes: list[ProbeStatus] = Field([], description="The results so far.")
    result: Measured | None = Field(None, description="Once it is done.")


class ProfileStatus(Status):
    capabilities: Scores | None = Field(None, description="The scores in use, with what has been learnt.")
    source: str | None = Field(None, description="What they started from: `seed`, `declared`, `measured` or `none`.")
    outcomes: dict[str, int] | None = Field(None, description="The checked outcomes since, by dimension.")
    calls: int | None = Field(None, description="The calls that it has answered.")
    seconds_per_call: float | None = Field(None, description="Their running mean.")
    usd_per_call: float | None = Field(None, description="Their mean cost, as far as it is known.")
    measurement: MeasurementStatus | None = Field(None, description="For `spec.measure`.")


class ProfileResource(Resource):
    """A model that this namespace's agents may use."""

    kind: Literal["CapabilityProfile"]
    spec: ProfileSpec = Field(description="The model.")

    plural = "capabilityprofiles"
    status_model = ProfileStatus
    columns = (*condition_columns("Ready"), Column("Model", ".spec.model.name"), Column("Scores", ".status.source"))
