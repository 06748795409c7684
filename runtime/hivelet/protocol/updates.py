"""Defines what `stream` yields, in the SDK and in the client."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Update:
    """Holds a task's progress message, a token of its text, or its result. The result is the last update."""

    kind: Literal["progress", "token", "result"]
    text: str = ""
    result: Any = None
    begins: bool = False
    """Whether this token begins a model's reply. Earlier tokens belong to another reply, or to an interrupted one."""


DraftPosition = tuple[int, int]
"""The number of the newest draft that a follower has, and how many of its characters."""
