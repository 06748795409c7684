"""Defines three probes for each dimension. A probe generates samples from a seed, and code checks each reply."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from hivelet.capabilities.probes import code, context, instructions, planning, reasoning, structure, tools
from hivelet.capabilities.probes.samples import Sample
from hivelet.capabilities.profiles import Dimension

SUITE = 2
"""The version of the probes. Raise it with any change to a probe, since scores from two versions are not comparable."""
_CHANGED_IN = {"code_generation": 2, "structured_output": 2}
"""The last version that changed each dimension's probes, where that is not the first."""
WEIGHTS = {"easy": 1, "medium": 2, "hard": 3}
_SAMPLES_PER_TEXT = 10


@dataclass(frozen=True)
class Probe:
    """Generates the samples that test one dimension at one difficulty."""

    dimension: Dimension
    difficulty: str
    make: Callable[..., Sample]

    @property
    def id(self) -> str:
        return f"{self.dimension}/{self.difficulty}"

    @property
    def shares_text(self) -> bool:
        """Whether several samples ask about one long text, which a server's prompt cache then reads once."""
        return self.dimension == "context_span"

    def sample(self, seed: int, index: int) -> Sample:
        if self.shares_text:
            text, question = divmod(index, _SAMPLES_PER_TEXT)
            return self.make(Random(f"{seed}/{self.id}/{text}"), question)
        return self.make(Random(f"{seed}/{self.id}/{index}"))


# Code generation comes last, because running the model's code may need a person's approval.
_FAMILIES: dict[Dimension, object] = {
    "instruction_following": instructions,
    "structured_output": structure,
    "tool_usage": tools,
    "reasoning": reasoning,
    "planning": planning,
    "context_span": context,
    "code_generation": code,
}
PROBES = [Probe(name, level, getattr(family, level)) for name, family in _FAMILIES.items() for level in WEIGHTS]


def is_unchanged(probe: str, since: int) -> bool:
    """Returns whether the samples that version `since` of the probes took for this probe's id still count."""
    return _CHANGED_IN.get(probe.partition("/")[0], 1) <= since <= SUITE
