"""Defines the CapabilityProfile kind."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hivelet import limits
from hivelet.capabilities.profiles import TYPICAL_INPUT, TYPICAL_OUTPUT, ModelProfile
from hivelet.capabilities.profiles import CapabilityProfile as Capabilities
from hivelet.capabilities.seed import get_seed_profile
from hivelet.resources.base import Column, Model, Name, Resource, Rule, Status, Url, condition_columns, excludes
from hivelet.resources.spec.choice import Scores
from hivelet.resources.spec.common import KeyRef
from hivelet.resources.spec.selector import Selector

# Some values of this type end up in a provider's host name or path, so none may contain a dot or a slash.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][-A-Za-z0-9]*$", max_length=64)]
ModelName = Annotated[str, Field(pattern=r"^([a-z_]+/)?[A-Za-z0-9][-A-Za-z0-9_.:]*$", max_length=200)]


class Parameters(Model):
    """Lists the only parameters that may be set. LiteLLM's others include endpoints, file paths and credentials."""

    model_config = ConfigDict(alias_generator=None)

    temperature: float | None = Field(None, ge=0, description="How random the sampling is.")
    top_p: float | None = Field(None, ge=0, le=1, description="The probability mass to sample from.")
    top_k: int | None = Field(None, ge=0, description="The number of tokens to sample from.")
    max_tokens: int | None = Field(
        None,
        ge=1,
        description="The maximum length of a reply in tokens, including reasoning. The default is 32,000 for a known "
        "reasoning model, 8,192 for any other known model, and 16,384 for an unknown model. Hivelet "
        "lowers it to fit the model and the budget.",
    )
    stop: list[str] | None = Field(None, description="Strings that end a reply.")
    seed: int | None = Field(None, description="Makes sampling repeatable, if the provider supports that.")
    presence_penalty: float | None = Field(None, description="Penalises tokens that have already appeared.")
    frequency_penalty: float | None = Field(
        None, description="Penalises tokens in proportion to how often they have appeared."
    )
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
        None, description="The real model behind a custom name, such as `azure/gpt-6-luna` for an Azure deployment."
    )
    num_ctx: int | None = Field(None, ge=1, description="Ollama's context window. The default is 32,768.")
    timeout: float | None = Field(
        None, gt=0, description="How long to wait for a reply, in seconds. The default is 300, or 10 for embeddings."
    )
    api_version: Word | None = Field(None, description="Azure's API version.")
    aws_region_name: Word | None = Field(None, description="Bedrock's region.")
    vertex_project: Word | None = Field(None, description="Vertex AI's project. The default is that of the identity.")
    vertex_location: Word | None = Field(None, description="Vertex AI's region, such as `europe-west4` or `global`.")


class SecretParameters(Model):
    model_config = ConfigDict(alias_generator=None)

    aws_access_key_id: KeyRef | None = Field(None, description="The Secret that holds the access key id for Bedrock.")
    aws_secret_access_key: KeyRef | None = Field(
        None, description="The Secret that holds the secret access key for Bedrock."
    )
    aws_session_token: KeyRef | None = Field(None, description="The Secret that holds the session token for Bedrock.")
    azure_ad_token: KeyRef | None = Field(
        None, description="The Secret that holds the Azure AD token for Azure OpenAI."
    )


class ModelSpec(Model):
    name: str = Field(min_length=1, description="A LiteLLM model name, such as `ollama_chat/qwen3:8b`.")
    base_url: Url | None = Field(
        None, description="The URL of the model's server. The default is the provider's own server."
    )
    api_key_secret: KeyRef | None = Field(None, description="The Secret that holds the API key.")
    secret_parameters: SecretParameters = Field(
        SecretParameters(), description="Other credentials, each from a Secret."
    )
    parameters: Parameters = Field(Parameters(), description="Parameters that are passed to LiteLLM with every call.")

    @property
    def host(self) -> str:
        """Returns the host of `baseUrl`, or else the provider's name.

        It omits the path and query, which may hold a key.
        """
        return self.base_url.split("/")[2] if self.base_url else self.name.partition("/")[0]

    @property
    def listed_name(self) -> str:
        """Returns the name under which the seed catalog and the price list know the model."""
        return self.parameters.base_model or self.name.replace("/responses/", "/", 1)

    def secrets(self) -> dict[str, KeyRef]:
        """Returns the reference to a Secret for each LiteLLM argument that comes from one."""
        named = {"api_key": self.api_key_secret, **dict(self.secret_parameters)}
        return {argument: ref for argument, ref in named.items() if ref}


class Cost(Model):
    input_per_million: float = Field(ge=0, description="The price of a million input tokens, in US dollars.")
    output_per_million: float = Field(ge=0, description="The price of a million output tokens, in US dollars.")
    cache_read_per_million: float | None = Field(
        None,
        ge=0,
        description="The price of a million input tokens that the provider reads from its cache. The default is the "
        "share of the input price that LiteLLM's price list has for the model, or else the input price.",
    )
    cache_write_per_million: float | None = Field(
        None,
        ge=0,
        description="The price of a million input tokens that the provider writes to its cache. The default is found "
        "in the same way, and is 1.25 times the input price for a Claude model that is not listed.",
    )

    def of(self, input: float, output: float) -> float:
        """Returns the price of so many input and output tokens, in US dollars."""
        return (input * self.input_per_million + output * self.output_per_million) / 1e6


class Embeddings(Model):
    min_score: float = Field(
        0.43,
        ge=0,
        le=1,
        description="The minimum cosine similarity between a request and a member's examples at which a swarm routes "
        "by examples.",
    )
    margin: float = Field(
        0.07,
        ge=0,
        le=1,
        description="How far the best member's similarity must be ahead of the next member's for a swarm to route by "
        "examples.",
    )


class Measure(Model):
    swarm: Name = Field(description="The Swarm that runs the probes. Its `zombies.tools` must include `run_python`.")
    n_min: int = Field(10, ge=1, le=limits.PROBE_SAMPLES, description="The minimum number of samples of each probe.")
    n_max: int = Field(40, ge=1, le=limits.PROBE_SAMPLES, description="The maximum number of samples of each probe.")
    seed: int = Field(
        0,
        ge=0,
        le=2**31,
        description="The random seed from which the samples are generated. Change it to measure again.",
    )

    checks = (
        Rule(
            "self.nMin <= self.nMax",
            lambda given: given["nMin"] <= given["nMax"],
            "`nMin` is above `nMax`. Lower `nMin`, or raise `nMax`.",
        ),
    )


class Measured(Model):
    capabilities: Scores = Field(description="The measured scores.")
    samples: int = Field(description="The number of samples that the scores are based on.")
    seconds_per_call: float | None = Field(None, description="How long a probe's model call took, in seconds.")


class ProfileSpec(Model):
    model: ModelSpec = Field(description="How to reach the model.")
    shared_with: Selector | None = Field(
        None,
        description="For a profile in the chart's namespace, selects by label the namespaces that may use the model. "
        "They never see its key. `{}` selects all of them.",
    )
    capabilities: Scores | None = Field(
        None,
        description="The model's score in each dimension, from 0 to 1. The default is the seed catalog's estimate.",
    )
    seconds_per_call: float | None = Field(
        None,
        ge=0,
        description="How long a call takes, in seconds. Hivelet uses this until real calls show the model's speed.",
    )
    max_calls: int | None = Field(
        None,
        ge=1,
        description="How many calls one namespace may have open at the model, through each gateway. Further calls wait "
        "for their turn, which does not count towards their `timeout`. Only Ollama has a default, which is 32.",
    )
    measure: Measure | None = Field(
        None,
        description="Asks the operator to measure the model. The measured scores go into the status, and take "
        "precedence over `capabilities`.",
    )
    cost: Cost | None = Field(
        None, description="The model's price. The default comes from the price list that ships with LiteLLM."
    )
    context_tokens: int | None = Field(
        None,
        ge=256,
        description="The size of the model's context window, in tokens. Without it, a prompt is shortened when the "
        "provider rejects it.",
    )
    inputs: list[Literal["text", "image", "pdf"]] | None = Field(
        None,
        min_length=1,
        max_length=3,
        description="What the model takes, such as `[text, image]`. The default comes from LiteLLM's list of models. A "
        "model that is not listed is sent images, and the text of a PDF.",
    )
    embeddings: Embeddings | None = Field(
        None,
        description="If this is set, even to `{}`, the profile describes an embedding model instead of a chat model. "
        "It replaces the namespace's built-in embedder.",
    )

    checks = tuple(excludes("embeddings", other) for other in ("capabilities", "secondsPerCall", "measure"))

    def is_shared_with(self, namespace_labels: Mapping[str, str]) -> bool:
        return self.shared_with is not None and self.shared_with.selects(namespace_labels)

    def initial_profile(self, name: str, measured: Measured | None = None) -> ModelProfile:
        """Returns the model's scores, cost and speed as they are known before any call.

        Measured scores override declared scores, which override those of the seed catalog.
        """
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
    id: str = Field(description="The probe's dimension and difficulty.")
    successes: int = Field(description="The number of correct replies.")
    # This field is not named `n`, because Kubernetes reads that key in YAML as false.
    samples: int = Field(description="The number of samples.")
    seconds: float = Field(description="The total time of the probe's calls, in seconds.")
    cut: int = Field(description="The number of wrong replies that were cut off at `max_tokens`.")
    low: float = Field(description="The lower end of the 95% Wilson interval of the success rate.")
    high: float = Field(description="The upper end of the 95% Wilson interval of the success rate.")


class MeasurementStatus(Model):
    of: str = Field(
        description="A digest of the model and the settings that were measured. When it changes, the measurement "
        "starts again."
    )
    suite: int = Field(description="The version of the probes.")
    host: str = Field(description="The model's server or provider.")
    temperature: float | None = Field(None, description="The model's temperature, if the profile sets one.")
    task_id: str = Field(description="The id of the run that does the measurement.")
    tries: int = Field(description="The number of runs so far. After an outage, a new run continues from the last one.")
    generations: str | None = Field(
        None, description="The generations of this profile and of its Swarm when the run began."
    )
    probes: list[ProbeStatus] = Field([], description="The results of each probe so far.")
    result: Measured | None = Field(None, description="The final result, once the measurement has finished.")


class ProfileStatus(Status):
    capabilities: Scores | None = Field(
        None, description="The scores in use, including what Hivelet has learnt from outcomes."
    )
    source: str | None = Field(
        None, description="Where the scores started from: `seed`, `declared`, `measured` or `none`."
    )
    outcomes: dict[str, int] | None = Field(
        None, description="The number of checked outcomes that the scores have learnt from, by dimension."
    )
    calls: int | None = Field(None, description="The number of calls that the model has answered.")
    seconds_per_call: float | None = Field(
        None, description="The running mean of the time that a call takes, in seconds."
    )
    usd_per_call: float | None = Field(
        None, description="The mean cost of a call in US dollars, as far as it is known."
    )
    measurement: MeasurementStatus | None = Field(None, description="The progress and the results of `spec.measure`.")


class ProfileResource(Resource):
    """A CapabilityProfile describes a model that the agents of its namespace may use."""

    kind: Literal["CapabilityProfile"]
    spec: ProfileSpec = Field(description="How to reach the model, what it can do and what it costs.")

    plural = "capabilityprofiles"
    status_model = ProfileStatus
    columns = (
        *condition_columns("Ready"),
        Column("Model", ".spec.model.name"),
        Column("Scores", ".status.source"),
        Column("USD/call", ".status.usdPerCall", "number"),
    )
