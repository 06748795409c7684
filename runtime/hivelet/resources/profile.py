from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hivelet.resources.base import Column, Model, Resource, Url, condition_columns
from hivelet.resources.common import KeyRef

# Some of these end up in a provider's host name or path, so none may hold a dot or a slash.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][-A-Za-z0-9]*$", max_length=64)]


class Parameters(Model):
    """A closed list: LiteLLM's other arguments include endpoints, file paths and credentials."""

    model_config = ConfigDict(alias_generator=None)

    temperature: float | None = Field(None, ge=0, description="How random the sampling is.")
    top_p: float | None = Field(None, ge=0, le=1, description="The probability mass to sample from.")
    top_k: int | None = Field(None, ge=0, description="The number of tokens to sample from.")
    max_tokens: int = Field(4096, ge=1, description="The longest reply.")
    stop: list[str] | None = Field(None, description="Texts that end a reply.")
    seed: int | None = Field(None, description="Makes sampling repeatable, where the provider can.")
    presence_penalty: float | None = Field(None, description="Discourages tokens that have appeared.")
    frequency_penalty: float | None = Field(None, description="Discourages tokens by how often they have.")
    reasoning_effort: Word | None = Field(None, description="Such as `low` or `high`.")
    num_ctx: int | None = Field(None, ge=1, description="Ollama's context window.")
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

    def secrets(self) -> dict[str, KeyRef]:
        """Each LiteLLM argument that comes from a Secret."""
        named = {"api_key": self.api_key_secret, **dict(self.secret_parameters)}
        return {argument: ref for argument, ref in named.items() if ref}


class Cost(Model):
    input_per_million: float = Field(ge=0, description="USD for a million input tokens.")
    output_per_million: float = Field(ge=0, description="USD for a million output tokens.")


class Embeddings(Model):
    min_score: float = Field(0.43, ge=0, le=1, description="The least cosine at which a swarm routes by examples.")
    margin: float = Field(0.07, ge=0, le=1, description="How far the best member must then be ahead of the next.")


class ProfileSpec(Model):
    model: ModelSpec = Field(description="How to reach the model.")
    cost: Cost | None = Field(None, description="Its price. The default is LiteLLM's bundled one.")
    context_tokens: int | None = Field(
        None, ge=256, description="Its context window. The default is `num_ctx`, else LiteLLM's figure, else 8,192."
    )
    embeddings: Embeddings | None = Field(
        None,
        description="With this, even as `{}`, it is no chat model, and replaces the namespace's built-in embedder.",
    )


class CapabilityProfile(Resource):
    """A model that this namespace's agents may use."""

    kind: Literal["CapabilityProfile"]
    spec: ProfileSpec = Field(description="The model.")

    plural = "capabilityprofiles"
    columns = (*condition_columns("Ready"), Column("Model", ".spec.model.name"))
