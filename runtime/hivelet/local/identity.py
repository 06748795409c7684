"""Tokens that are made at start, and good until the end."""

import hmac
import secrets
import time
from pathlib import Path

from hivelet.gateway.identity import Caller, Identity, Verb, WorkerIdentity
from hivelet.guardian.grants import Origin
from hivelet.link import tokens
from hivelet.link.commands import Claim
from hivelet.local.project import OWNER, USER
from hivelet.resources.seats import Role, Seat
from hivelet.saving import replace_file
from hivelet.signing import Keyring, rotated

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

    def for_worker(self, namespace: str, seat: Seat) -> str:
        return tokens.issue(self._key, f"{namespace}:{seat}")

    async def redeem(self, claim: Claim) -> None:
        """There is no API server to vouch for anyone."""

    async def may(self, caller: Origin, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        """A laptop has no RBAC. The rules on who approves hold all the same, and only its owner administers it."""
        return bool(namespace) or caller == OWNER

    async def identify(self, token: str) -> Identity | None:
        if hmac.compare_digest(token.encode(), self.user_token.encode()):
            return Caller(USER)
        if hmac.compare_digest(token.encode(), self.owner_token.encode()):
            return Caller(OWNER, owner=True)
        subject = token.partition(".")[0]
        match subject.split(":"):
            case [namespace, seat]:
                key, zombie = self._key, ""
            case [namespace, seat, zombie] if seat.endswith(f"/{Role.BUILDER}"):
                # A builder signs its zombies' tokens with its own.
                key = tokens.issue(self._key, f"{namespace}:{seat}")
            case _:
                person = self.keyring.person(token)
                return Caller(person) if person else None
        if not hmac.compare_digest(token.encode(), tokens.issue(key, subject).encode()):
            return None
        own = Seat.parse(seat)
        return WorkerIdentity(namespace, Seat(own.owner, Role.ZOMBIE) if zombie else own, zombie)
