"""Looks up what a model's tokens cost."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Self

from hivelet.resources.kinds.profile import Cost

_TABLE = "litellm/model_prices_and_context_window_backup.json"
_INPUT = ("input_cost_per_token", "cache_creation_input_token_cost")
_CACHE_READ, _CACHE_WRITE = "cache_read_input_token_cost", _INPUT[1]
_CLAUDE_WRITE_SHARE = 1.25
_OUTPUT = ("output_cost_per_token", "output_cost_per_reasoning_token")


@cache
def bundled_table() -> Mapping[str, Mapping[str, Any]]:
    """Returns LiteLLM's table of models. It reads the file directly, because importing LiteLLM takes seconds."""
    table: Mapping[str, Mapping[str, Any]] = json.loads(
        Path(str(distribution("litellm").locate_file(_TABLE))).read_bytes()
    )
    return table


def _entry(table: Mapping[str, Mapping[str, Any]], model: str) -> Mapping[str, Any]:
    """Returns a model's entry in LiteLLM's table, or an empty one if the table has no prices for it.

    LiteLLM's `get_model_info` is not used, because it contacts some servers, and returns zeros for an unknown model.
    """
    provider, _, bare = model.partition("/")
    entry = table.get(model)
    if entry is None and table.get(bare, {}).get("litellm_provider") in (provider, f"{provider}_converse"):
        entry = table[bare]
    return entry if entry and _INPUT[0] in entry and _OUTPUT[0] in entry else {}


def listed_cost(table: Mapping[str, Mapping[str, Any]], model: str, input: float, output: float) -> float | None:
    """Returns the cost of a call at the table's standard rates, or None if the table has no prices for the model."""
    entry = _entry(table, model)
    return float(input * entry[_INPUT[0]] + output * entry[_OUTPUT[0]]) if entry else None


@dataclass(frozen=True)
class Price:
    """Holds the most that one input token and one output token can cost, in dollars."""

    input: float
    output: float
    bundled: bool = False
    """Whether the prices come from LiteLLM's table, and not from the profile."""
    declared_inputs: tuple[float, float, float] = (0, 0, 0)
    """The profile's price of an input token that is not cached, that is read from the cache, and that is written."""

    @classmethod
    def declared(cls, cost: Cost, table_entry: Mapping[str, Any], is_claude: bool) -> Self:
        """Returns a profile's prices. A cache price that it lacks is the share of the input price that is listed."""

        def cache_price(given: float | None, name: str, share: float) -> float:
            if table_entry.get(name) and table_entry.get(_INPUT[0]):
                share = table_entry[name] / table_entry[_INPUT[0]]
            return (cost.input_per_million * share if given is None else given) / 1e6

        inputs = (
            cost.input_per_million / 1e6,
            cache_price(cost.cache_read_per_million, _CACHE_READ, 1),
            cache_price(cost.cache_write_per_million, _CACHE_WRITE, _CLAUDE_WRITE_SHARE if is_claude else 1),
        )
        return cls(max(inputs), cost.output_per_million / 1e6, declared_inputs=inputs)

    @classmethod
    def listed(cls, table: Mapping[str, Mapping[str, Any]], model: str) -> Self | None:
        if not (entry := _entry(table, model)):
            return None

        def highest(prefixes: tuple[str, ...]) -> float:
            # Long prompts and cache writes have prices of their own. The other service tiers are never asked for.
            return max(
                float(value)
                for name, value in entry.items()
                if name.startswith(prefixes) and "priority" not in name and isinstance(value, int | float)
            )

        return cls(highest(_INPUT), highest(_OUTPUT), bundled=True)

    def of(self, input: int, output: int) -> float:
        return input * self.input + output * self.output

    def paid(self, litellm: Any, model: str, response: Any) -> float:
        """Returns what a finished call cost, with any discounts that LiteLLM knows of."""
        usage = response.usage
        if not self.bundled:
            details, (plain, read_price, write_price) = usage.prompt_tokens_details, self.declared_inputs
            read = min(max(getattr(details, "cached_tokens", 0) or 0, 0), usage.prompt_tokens)
            written = min(max(getattr(details, "cache_creation_tokens", 0) or 0, 0), usage.prompt_tokens - read)
            input = (usage.prompt_tokens - read - written) * plain + read * read_price + written * write_price
            return float(input + usage.completion_tokens * self.output)
        most = self.of(usage.prompt_tokens, usage.completion_tokens)
        # LiteLLM knows the discounts, and raises a bare Exception when it does not know the model.
        with suppress(Exception):
            return float(litellm.completion_cost(response, model=model)) or most
        return most


def retirement(table: Mapping[str, Mapping[str, Any]], model: str) -> tuple[date, str | None] | None:
    """Returns the day on which the provider retires a model, and the successor that the provider names."""
    entry = _entry(table, model)
    ends = entry.get("deprecation_date")
    return (date.fromisoformat(ends), entry.get("successor_model")) if ends else None
