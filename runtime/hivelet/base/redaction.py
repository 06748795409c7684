"""Removes the values of Secrets from text and JSON."""

import json
from collections.abc import Iterable
from functools import lru_cache

from hivelet.base.values import Json

_SHORTEST = 6


def secret_lines(values: Iterable[str]) -> list[str]:
    """Returns each line of these values, the longest first. A very short one would match by chance, and is left out."""
    lines = {line.strip() for value in values for line in value.splitlines()}
    return sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True)


@lru_cache(1_024)
def forms_of(secret: str) -> tuple[str, ...]:
    """Returns a secret as it is, and as it reads inside a string of Python, of JSON, or of JSON within JSON."""
    once = [repr(secret)[1:-1], *(json.dumps(secret, ensure_ascii=each)[1:-1] for each in (True, False))]
    twice = [json.dumps(form, ensure_ascii=False)[1:-1] for form in once]
    return tuple(dict.fromkeys([secret, *once, *twice]))


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replaces each secret in a text, including its escaped forms. Servers often quote a key that they refuse."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for form in forms_of(secret):
            text = text.replace(form, "[redacted]")
    return text


def redacted_start(text: str, characters: int, secrets: list[str]) -> str:
    """Returns the start of a text. If the cut would go through a secret, it is made before that secret."""
    if len(text) <= characters:
        return redacted(text, secrets)
    start = redacted(text[:characters], secrets)
    end = min((_partial_at(start, form) for secret in secrets for form in forms_of(secret)), default=len(start))
    return f"{start[:end]}..."


def _partial_at(text: str, secret: str) -> int:
    """Returns the index from which the rest of a text is the start of a secret, or else the text's length."""
    at = text.find(secret[0], max(len(text) - len(secret), 0))
    while at >= 0 and not secret.startswith(text[at:]):
        at = text.find(secret[0], at + 1)
    return len(text) if at < 0 else at


def redacted_json(value: Json, secrets: list[str]) -> Json:
    """Returns a copy of a JSON value with the secrets redacted from every key and string."""
    if isinstance(value, dict):
        return {redacted(key, secrets): redacted_json(child, secrets) for key, child in value.items()}
    if isinstance(value, list):
        return [redacted_json(child, secrets) for child in value]
    return redacted(value, secrets) if isinstance(value, str) else value
