"""Keeps the values of an agent's Secrets out of its logs and errors."""

import os
from collections.abc import Iterable

_SHORTEST = 6
_secrets: list[str] = []


def hide(variables: Iterable[str]) -> None:
    """Sets the secrets that `redacted` removes: each line of these environment variables, unless it is very short."""
    lines = (line.strip() for name in variables for line in os.environ.get(name, "").splitlines())
    _secrets[:] = sorted({line for line in lines if len(line) >= _SHORTEST}, key=len, reverse=True)


def redacted(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[redacted]")
    return text
