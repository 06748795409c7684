"""Defines the scores that common kinds of work require."""

from dataclasses import dataclass
from typing import Literal

from hivelet.capabilities.profiles import DIMENSIONS, TaskProfile

STRONGEST = TaskProfile(dict.fromkeys(DIMENSIONS, 1))
_EXACT = {"instruction_following": 2, "structured_output": 2}
ORCHESTRATING = TaskProfile({"instruction_following": 0.8, "structured_output": 0.8, "reasoning": 0.5}, _EXACT)
PLANNING = TaskProfile({"instruction_following": 0.8, "structured_output": 0.8, "planning": 0.6}, _EXACT)


@dataclass(frozen=True)
class Purpose:
    """Describes a kind of work for which a model or an agent can be recommended."""

    needs: TaskProfile
    query: str
    """The text by which to search for suitable agents. It reads as such an agent would describe itself."""


PurposeName = Literal["coding", "math", "proposal", "general"]
PURPOSES: dict[str, Purpose] = {
    "coding": Purpose(
        TaskProfile({"code_generation": 0.7, "reasoning": 0.6, "tool_usage": 0.5}),
        "Writes, reviews and debugs software code.",
    ),
    "math": Purpose(
        TaskProfile({"reasoning": 0.8, "instruction_following": 0.5}),
        "Solves math problems, equations and calculations.",
    ),
    "proposal": Purpose(
        TaskProfile({"instruction_following": 0.7, "planning": 0.6, "context_span": 0.6}),
        "Writes business proposals, offers and plans.",
    ),
    "general": Purpose(TaskProfile(dict.fromkeys(DIMENSIONS, 0.6)), ""),
}
