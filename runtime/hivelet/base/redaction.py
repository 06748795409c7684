"""Removes the values of Secrets from text and JSON."""

import json
from collections.abc import Iterable

from hivelet.base.values import Json

_SHORTEST = 6


def secret_lines(values: Iterable[str]) -> list[str]:
    """Returns each line of these values, the longest first. A very short one would match by chance, and is left out."""
    lines = {line.strip() for value in values for line in value.splitlines()}
    return sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True)


def forms_of(secret: str) -> list[str]:
    """Returns a secret as it is, and as it reads inside a string of Python, of JSON, or of JSON within JSON."""
    once = [repr(secret)[1:-1], *(json.dumps(secret, ensure_ascii=each)[1:-1] for each in (True, False))]
    twice = [json.dumps(form, ensure_ascii=False)[1:-1] for form in once]
    return list(dict.fromkeys([secret, *once, *twice]))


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
    forms = (form for secret in secrets for form in forms_of(secret))
    cut = (size for form in forms for size in range(1, min(len(form), characters + 1)) if start.endswith(form[:size]))
    return f"{start[: len(start) - max(cut, default=0)]}..."


def redacted_json(value: Json, secrets: list[str]) -> Json:
    """Returns a copy of a JSON value with the secrets redacted from every key and string."""
    if isinstance(value, dict):
        return {redacted(key, secrets): redacted_json(child, secrets) for key, child in value.items()}
    if isinstance(value, list):
        return [redacted_json(child, secrets) for child in value]
    return redacted(value, secrets) if isinstance(value, str) else value
