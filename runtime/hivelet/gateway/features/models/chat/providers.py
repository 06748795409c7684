"""Identifies the provider that serves a profile's model, and the rules that its API follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from hivelet.gateway.features.models.ports import ModelInputs
from hivelet.resources.kinds.profile import ModelSpec, ProfileSpec

Family = Literal["openai", "claude", "bedrock", "gemini", "ollama", "compatible"]
Table = Mapping[str, Mapping[str, Any]]
_OPENAI_HOSTS = (".openai.com", ".openai.azure.com")
_FULLY_LISTED = ("openai", "azure", "anthropic", "deepseek")
"""The providers for which LiteLLM's table marks every model that sees. For others, a missing mark says nothing."""


def _family(provider: str, model: ModelSpec) -> Family:
    name = model.listed_name.lower()
    if provider == "anthropic" or "claude" in name:
        return "claude"
    if provider.startswith("bedrock"):
        return "bedrock"
    if provider.startswith("ollama"):
        return "ollama"
    if provider == "gemini" or "gemini" in name:
        return "gemini"
    hosted = not model.base_url or model.host.partition(":")[0].endswith(_OPENAI_HOSTS)
    return "openai" if provider == "azure" or (provider == "openai" and hosted) else "compatible"


@dataclass(frozen=True)
class Provider:
    """Describes the API that serves a model."""

    name: str
    """LiteLLM's name for the provider, such as `openai` or `bedrock`."""
    family: Family
    """The API whose rules a request must follow. `compatible` is any other server of OpenAI's protocol."""
    table_entry: Mapping[str, Any]
    """The model's entry in LiteLLM's table. It is empty if the table does not list the model."""

    @classmethod
    def of(cls, model: ModelSpec, table: Table) -> Self:
        table_entry = table.get(model.listed_name) or table.get(model.listed_name.partition("/")[2]) or {}
        name = model.name.partition("/")[0] if "/" in model.name else table_entry.get("litellm_provider", "")
        return cls(name, _family(name, model), table_entry)

    def inputs(self, profile: ProfileSpec) -> ModelInputs:
        """Returns what the model takes, from its profile or else from LiteLLM's table."""
        if profile.inputs:
            return ModelInputs("image" in profile.inputs, "pdf" in profile.inputs)
        listed = self.table_entry
        sees = listed.get("supports_vision", False if listed.get("litellm_provider") in _FULLY_LISTED else None)
        return ModelInputs(sees, bool(listed.get("supports_pdf_input")))

    @property
    def needs_cache_marks(self) -> bool:
        """Whether the provider caches only the prefixes that a request marks. The others cache on their own."""
        if self.name == "anthropic":
            return True
        marks = self.family in ("claude", "bedrock") and self.name not in ("openai", "azure")
        return marks and bool(self.table_entry.get("supports_prompt_caching"))
