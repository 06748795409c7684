"""Identifies the provider that serves a profile's model, and the rules that its API follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from hivelet.resources.kinds.profile import ModelSpec

Family = Literal["openai", "claude", "bedrock", "gemini", "ollama", "compatible"]
Table = Mapping[str, Mapping[str, Any]]
_OPENAI_HOSTS = (".openai.com", ".openai.azure.com")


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
