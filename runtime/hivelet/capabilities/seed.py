"""Holds estimated scores for well-known models. They were not measured, and apply only until a measurement exists."""

import re
from collections.abc import Iterable

from hivelet.capabilities.profiles import DIMENSIONS, CapabilityProfile, ModelProfile
from hivelet.errors import BadValue, suggest

# The scores are in the order of DIMENSIONS: code, tools, reasoning, planning, structure, context, instructions.
_CURRENT = {
    "claude-haiku-4-5": (0.85, 0.90, 0.80, 0.75, 0.90, 0.90, 0.90),
    "claude-haiku-5-5": (0.90, 0.90, 0.85, 0.80, 0.90, 0.90, 0.90),
    "claude-opus-4-6": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "claude-opus-5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "claude-opus-5-5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "claude-sonnet-4-6": (0.95, 0.95, 0.90, 0.90, 0.95, 0.95, 0.95),
    "claude-sonnet-5": (0.95, 0.95, 0.95, 0.90, 0.95, 0.95, 0.95),
    "claude-sonnet-5-5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "deepseek-v4-flash": (0.85, 0.85, 0.85, 0.80, 0.85, 0.85, 0.85),
    "deepseek-v4-pro": (0.90, 0.90, 0.90, 0.90, 0.90, 0.90, 0.90),
    "gemini-3.1-pro-preview": (0.95, 0.90, 0.95, 0.95, 0.95, 0.95, 0.90),
    "gemini-3.5-flash-lite": (0.75, 0.80, 0.80, 0.70, 0.85, 0.90, 0.85),
    "gemini-3.8-flash": (0.90, 0.90, 0.90, 0.90, 0.95, 0.95, 0.90),
    "gpt-5.4": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "gpt-5.4-mini": (0.90, 0.90, 0.90, 0.85, 0.95, 0.90, 0.90),
    "gpt-5.5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "gpt-6-luna": (0.85, 0.90, 0.85, 0.80, 0.95, 0.90, 0.90),
    "gpt-6.1-terra": (0.90, 0.95, 0.90, 0.90, 0.95, 0.95, 0.95),
    "gpt-6.2-sol": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "deepseek-r1:8b": (0.55, 0.35, 0.75, 0.60, 0.55, 0.55, 0.50),
    "gemma3:4b": (0.45, 0.15, 0.50, 0.35, 0.65, 0.50, 0.70),
    "gemma3:27b": (0.70, 0.30, 0.75, 0.60, 0.85, 0.70, 0.85),
    "gpt-oss:20b": (0.80, 0.80, 0.85, 0.75, 0.80, 0.70, 0.80),
    "llama3.1:8b": (0.50, 0.60, 0.50, 0.40, 0.70, 0.60, 0.70),
    "llama3.2:1b": (0.20, 0.25, 0.25, 0.15, 0.35, 0.35, 0.45),
    "llama3.2:3b": (0.40, 0.50, 0.45, 0.30, 0.60, 0.50, 0.65),
    "llama3.3:70b": (0.75, 0.80, 0.75, 0.70, 0.90, 0.80, 0.90),
    "mistral:7b": (0.35, 0.50, 0.35, 0.30, 0.60, 0.50, 0.50),
    "phi4:14b": (0.70, 0.25, 0.80, 0.60, 0.80, 0.55, 0.65),
    "qwen2.5-coder:7b": (0.75, 0.45, 0.55, 0.40, 0.75, 0.55, 0.60),
    "qwen3:4b": (0.60, 0.65, 0.70, 0.55, 0.75, 0.60, 0.75),
    "qwen3:8b": (0.65, 0.75, 0.75, 0.60, 0.80, 0.65, 0.80),
    "qwen3:32b": (0.80, 0.85, 0.85, 0.75, 0.90, 0.80, 0.85),
}
# The providers have retired these models, or are about to. Other hosts serve some of them for longer.
_RETIRED = {
    "claude-opus-4-5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "claude-sonnet-4-5": (0.95, 0.95, 0.90, 0.90, 0.95, 0.95, 0.95),
    "gemini-2.5-flash": (0.80, 0.85, 0.85, 0.80, 0.90, 0.95, 0.85),
    "gemini-2.5-pro": (0.90, 0.90, 0.95, 0.90, 0.90, 0.95, 0.90),
    "gpt-4.1": (0.90, 0.95, 0.85, 0.80, 0.95, 0.95, 0.90),
    "gpt-4.1-mini": (0.80, 0.90, 0.80, 0.70, 0.90, 0.90, 0.85),
    "gpt-4o": (0.80, 0.90, 0.80, 0.75, 0.95, 0.85, 0.85),
    "gpt-4o-mini": (0.70, 0.85, 0.70, 0.60, 0.90, 0.75, 0.80),
    "gpt-5": (0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95),
    "gpt-5-mini": (0.90, 0.90, 0.90, 0.85, 0.95, 0.90, 0.90),
}
_ESTIMATES = _CURRENT | _RETIRED
_MAKER = re.compile(r"^([a-z]+\.)?anthropic\.")
_RELEASE = re.compile(r"(-\d{4}-?\d\d-?\d\d|-latest)?(-v\d:\d)?$")


def get_seed_profile(model: str) -> ModelProfile | None:
    """Returns the estimated profile of a well-known model, or None if there is no estimate.

    A LiteLLM name works too, because the provider's prefix and the release date are ignored.
    """
    name = _RELEASE.sub("", _MAKER.sub("", model.lower().rpartition("/")[2]))
    if name not in _ESTIMATES:
        return None
    return ModelProfile(model, CapabilityProfile(dict(zip(DIMENSIONS, _ESTIMATES[name], strict=True))))


def seed_catalog(models: Iterable[str] | None = None) -> list[ModelProfile]:
    """Returns the estimated profiles of the named models, or by default of all the current well-known models.

    For a model that has no estimate, it raises a `HiveletError` that is also a `ValueError`.
    """
    found = []
    for name in _CURRENT if models is None else [models] if isinstance(models, str) else models:
        if not (profile := get_seed_profile(name)):
            raise BadValue(f"The seed catalog has no `{name}`. {suggest(name, _ESTIMATES)}")
        found.append(profile)
    return found
