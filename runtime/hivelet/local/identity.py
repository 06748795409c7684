"""Tokens that are made at start, and good until the end."""

import hmac
import secrets
import time
from pathlib import Path

from hivelet.base.saving import replace_file
from hivelet.gateway.auth.identity import Caller, Identity, Verb, WorkerIdentity
from hivelet.guardian.grants import CallerInfo
from hivelet.local.project import OWNER, USER
from hivelet.protocol.api import LoginClaim
from hivelet.protocol.signing import Keyring, rotated
from hivelet.protocol.worker import local_tokens
from hivelet.resources.pools import Role, WorkerPool

_KEY_SECONDS = 30 * 86_400


def keyring(folder: Path) -> Keyring:
    folder.mkdir(mode=0o700, exist_ok=True)
    stored = {file.name: file.read_bytes() for file in folder.glob("*.json")}
    for name, content in rotated(stored, time.time(), _KEY_SECONDS).items():
        replace_file(folder / name, [content])
    return Keyring(folder)


class LocalTokens:
    def __init__(self, keyring: Keyring, user_token: str | None = None) -> None:
        self.keyring = keyring
        self.user_token = user_token or secrets.token_urlsafe(24)
        self.owner_token = secrets.token_urlsafe(24)
        self._key = secrets.token_hex(32)

    def for_worker(self, namespace: str, pool: WorkerPool) -> str:
        return local_tokens.issue(self._key, f"{namespace}:{pool}")

    async def redeem(self, claim: LoginClaim) -> None:
        """There is no API server to vouch for anyone."""

    async def may(self, caller: CallerInfo, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        """A laptop has no RBAC. The rules on who approves hold all the same, and only its owner administers it."""
        return bool(namespace) or caller == OWNER

    async def identify(self, token: str) -> Identity | None:
        if hmac.compare_digest(token.encode(), self.user_token.encode()):
            return Caller(USER)
        if hmac.compare_digest(token.encode(), self.owner_token.encode()):
            return Caller(OWNER, owner=True)
        subject = token.partition(".")[0]
        match subject.split(":"):
            case [namespace, pool]:
                key, zombie = self._key, ""
            case [namespace, pool, zombie] if pool.endswith(f"/{Role.BUILDER}"):
                # A builder signs its zombies' tokens with its own.
                key = local_tokens.issue(self._key, f"{namespace}:{pool}")
            case _:
                person = self.keyring.person(token)
                return Caller(person) if person else None
        if not hmac.compare_digest(token.encode(), local_tokens.issue(key, subject).encode()):
            return None
        own = WorkerPool.parse(pool)
        return WorkerIdentity(namespace, WorkerPool(own.owner, Role.ZOMBIE) if zombie else own, zombie)
