"""Removes the values of Secrets from text and JSON."""

import json
from collections.abc import Iterable

from hivelet.base.values import Json


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replaces each secret in a text, including its escaped forms. Servers often quote a key that they refuse."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1]):
            text = text.replace(form, "[redacted]")
    return text


def redacted_json(value: Json, secrets: list[str]) -> Json:
    """Returns a copy of a JSON value with the secrets redacted from every key and string."""
    if isinstance(value, dict):
        return {redacted(key, secrets): redacted_json(child, secrets) for key, child in value.items()}
    if isinstance(value, list):
        return [redacted_json(child, secrets) for child in value]
    return redacted(value, secrets) if isinstance(value, str) else value
