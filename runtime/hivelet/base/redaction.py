"""Takes the values of Secrets out of text and JSON."""

import json
from collections.abc import Iterable

from hivelet.base.values import Json


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Servers quote a key that they refuse."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1]):
            text = text.replace(form, "[redacted]")
    return text


def without(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, dict):
        return {redacted(key, secrets): without(child, secrets) for key, child in value.items()}
    if isinstance(value, list):
        return [without(child, secrets) for child in value]
    return redacted(value, secrets) if isinstance(value, str) else value
