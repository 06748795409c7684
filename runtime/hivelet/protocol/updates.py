"""What `stream` yields, in the SDK and in the client."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Update:
    """News of a task. The last one is its `result`."""

    kind: Literal["progress", "token", "result"]
    text: str = ""
    result: Any = None
    begins: bool = False
    """Whether this token begins a model's reply. The tokens before it were another reply, or one that broke off."""
