"""Issues and checks local mode's tokens.

A laptop has one user, with two tokens. The owner's token is for the command line and the console, and may also approve
and administer. The other one is for clients. Both last as long as the state folder, and workers' tokens until a stop.
"""

import hmac
import secrets
import time
from pathlib import Path

from hivelet.base.saving import replace_file
from hivelet.gateway.auth.identity import Caller, CallerToken, Identity, Verb, WorkerIdentity
from hivelet.guardian.grants import CallerInfo
from hivelet.local.project import USER
from hivelet.protocol.api import LoginClaim
from hivelet.protocol.credentials.signing import Keyring, rotated
from hivelet.protocol.worker import local_tokens
from hivelet.resources.pools import Role, WorkerPool

_KEY_SECONDS, _CALLER_TOKEN_SECONDS = 30 * 86_400, 86_400
FORMAT_1_OWNER = CallerInfo(name="owner")
"""The name under which storage format 1 kept the memories and conversations of the command line and the console."""


def _stored_token(file: Path) -> str:
    # A full disk may have left the file empty.
    if not (file.is_file() and file.read_text().strip()):
        file.touch(0o600)
        file.write_text(secrets.token_urlsafe(24))
    return file.read_text().strip()


def keyring(folder: Path) -> Keyring:
    """Returns the signing keys in a folder, after creating or rotating them if necessary."""
    folder.mkdir(mode=0o700, exist_ok=True)
    stored = {file.name: file.read_bytes() for file in folder.glob("*.json")}
    for name, content in rotated(stored, time.time(), _KEY_SECONDS).items():
        replace_file(folder / name, [content])
    return Keyring(folder)


class LocalTokens:
    """Identifies callers and workers in local mode, in place of TokenReview and RBAC."""

    def __init__(self, keyring: Keyring, folder: Path, user_token: str | None = None) -> None:
        self.keyring = keyring
        self.user_token = user_token or _stored_token(folder / "user-token")
        self.owner_token = _stored_token(folder / "owner-token")
        self.owner = USER
        self._own_token = user_token
        self._key = secrets.token_hex(32)

    def caller(self, *, owner: bool = False) -> Caller:
        """Returns the laptop's user. A token that the user has chosen is the one that a token exchange sends."""
        token = CallerToken(self._own_token, None, time.time() + _CALLER_TOKEN_SECONDS) if self._own_token else None
        return Caller(self.owner if owner else USER, owner=owner, token=token)

    def for_worker(self, namespace: str, pool: WorkerPool) -> str:
        return local_tokens.issue(self._key, f"{namespace}:{pool}")

    async def redeem(self, claim: LoginClaim) -> None:
        """Returns None, because local mode has no API server that could confirm a login."""

    async def may(self, caller: Caller, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        """Allows nearly everything inside a namespace, because local mode has no RBAC.

        Only the owner may administer it or run an evaluation. The guardian's rules on who may approve still apply.
        """
        return caller.owner or (bool(namespace) and verb != "evaluate")

    async def identify(self, token: str) -> Identity | None:
        if hmac.compare_digest(token.encode(), self.user_token.encode()):
            return self.caller()
        if hmac.compare_digest(token.encode(), self.owner_token.encode()):
            return self.caller(owner=True)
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
