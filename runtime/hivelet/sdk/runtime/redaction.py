"""Keeps the values of an agent's Secrets out of its logs and errors, and notices when its code passes one on."""

import os
from collections.abc import Iterable

from hivelet.base import redaction

_secrets: list[str] = []
_forms: dict[bytes, str] = {}


def hide(variables: Iterable[str]) -> None:
    """Sets the secrets that `redacted` removes: each line of these environment variables, unless it is very short."""
    _secrets[:] = redaction.secret_lines(os.environ.get(name, "") for name in variables)
    _forms.clear()
    _forms.update({form.encode(errors="replace"): each for each in _secrets for form in redaction.forms_of(each)})


def redacted(text: str) -> str:
    return redaction.redacted(text, _secrets)


def secrets_in(*contents: bytes) -> set[str]:
    return {secret for form, secret in _forms.items() if any(form in each for each in contents)}
