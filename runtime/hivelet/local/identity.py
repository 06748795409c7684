"""Issues and checks local mode's tokens, which are created at start and stay valid until the platform stops."""

import hmac
import secrets
import time
from pathlib import Path

from hivelet.base.saving import replace_file
from hivelet.gateway.auth.identity import Caller, CallerToken, Identity, Verb, WorkerIdentity
from hivelet.guardian.grants import CallerInfo
from hivelet.local.project import OWNER, USER
from hivelet.protocol.api import LoginClaim
from hivelet.protocol.credentials.signing import Keyring, rotated
from hivelet.protocol.worker import local_tokens
from hivelet.resources.pools import Role, WorkerPool

_KEY_SECONDS, _CALLER_TOKEN_SECONDS = 30 * 86_400, 86_400


def keyring(folder: Path) -> Keyring:
    """Returns the signing keys in a folder, after creating or rotating them if necessary."""
    folder.mkdir(mode=0o700, exist_ok=True)
    stored = {file.name: file.read_bytes() for file in folder.glob("*.json")}
    for name, content in rotated(stored, time.time(), _KEY_SECONDS).items():
        replace_file(folder / name, [content])
    return Keyring(folder)


class LocalTokens:
    """Identifies callers and workers in local mode, in place of TokenReview and RBAC."""

    def __init__(self, keyring: Keyring, user_token: str | None = None) -> None:
        self.keyring = keyring
        self.user_token = user_token or secrets.token_urlsafe(24)
        self.owner_token = secrets.token_urlsafe(24)
        self._own_token = user_token
        self._key = secrets.token_hex(32)

    def caller(self, origin: CallerInfo) -> Caller:
        """Returns the laptop's user. A token that the user has chosen is the one that a token exchange sends."""
        token = CallerToken(self._own_token, None, time.time() + _CALLER_TOKEN_SECONDS) if self._own_token else None
        return Caller(origin, owner=origin == OWNER, token=token)

    def for_worker(self, namespace: str, pool: WorkerPool) -> str:
        return local_tokens.issue(self._key, f"{namespace}:{pool}")

    async def redeem(self, claim: LoginClaim) -> None:
        """Returns None, because local mode has no API server that could confirm a login."""

    async def may(self, caller: Caller, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        """Allows nearly everything inside a namespace, because local mode has no RBAC.

        Only the owner may administer it or run an evaluation. The guardian's rules on who may approve still apply.
        """
        return caller.origin == OWNER or (bool(namespace) and verb != "evaluate")

    async def identify(self, token: str) -> Identity | None:
        if hmac.compare_digest(token.encode(), self.user_token.encode()):
            return self.caller(USER)
        if hmac.compare_digest(token.encode(), self.owner_token.encode()):
            return self.caller(OWNER)
        subject = token.partition(".")[0]
        match subject.split(":"):
            case [namespace, pool]:
                key, zombie = self._key, ""
            case [namespace, pool, zombie] if pool.endswith(f"/{Role.BUILDER}"):
                # A builder signs its zombies' tokens with its own token as the key.
                key = local_tokens.issue(self._key, f"{namespace}:{pool}")
            case _:
                person = self.keyring.verify_person_token(token)
                return Caller(person[0]) if person else None
        if not hmac.compare_digest(token.encode(), local_tokens.issue(key, subject).encode()):
            return None
        worker_pool = WorkerPool.parse(pool)
        return WorkerIdentity(namespace, WorkerPool(worker_pool.owner, Role.ZOMBIE) if zombie else worker_pool, zombie)
