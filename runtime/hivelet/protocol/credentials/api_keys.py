"""Defines the keys of `hivelet keys`. A key belongs to a ServiceAccount, which holds only the key's hash."""

import hashlib
import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime

from hivelet.resources.base import GROUP

KEY_LABEL = f"{GROUP}/key"
HASH_ANNOTATION, EXPIRY_ANNOTATION = f"{GROUP}/key-sha256", f"{GROUP}/key-expires"
_KEY = re.compile(r"hvk_([-a-z0-9]{1,63})_([-a-z0-9]{1,63})_[0-9a-f]{64}")


def new_key(namespace: str, name: str) -> str:
    return f"hvk_{namespace}_{name}_{secrets.token_hex(32)}"


def place_of(token: str) -> tuple[str, str] | None:
    """Returns the namespace and the name of a key, or None if the token is not a key."""
    return (found[1], found[2]) if (found := _KEY.fullmatch(token)) else None


def account_of(name: str) -> str:
    return f"hivelet-key-{name}"


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def is_unexpired(expiry: str | None) -> bool:
    with suppress(ValueError, TypeError):
        return expiry is None or datetime.now(UTC) < datetime.fromisoformat(expiry)
    return False
