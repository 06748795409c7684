"""Tokens that are made at start, and good until the end."""

import hmac
import secrets

from hivelet.gateway.identity import Caller, Identity, WorkerIdentity
from hivelet.link import tokens
from hivelet.resources.catalog import Role, Seat


class LocalTokens:
    def __init__(self, user_token: str | None = None) -> None:
        self.user_token = user_token or secrets.token_urlsafe(24)
        self._key = secrets.token_hex(32)

    def for_worker(self, namespace: str, seat: Seat) -> str:
        return tokens.issue(self._key, f"{namespace}:{seat}")

    async def identify(self, token: str) -> Identity | None:
        if hmac.compare_digest(token.encode(), self.user_token.encode()):
            return Caller("local", None)
        subject = token.partition(".")[0]
        match subject.split(":"):
            case [namespace, seat]:
                key, zombie = self._key, ""
            case [namespace, seat, zombie] if seat.endswith(f"/{Role.BUILDER}"):
                # A builder signs its zombies' tokens with its own.
                key = tokens.issue(self._key, f"{namespace}:{seat}")
            case _:
                return None
        if not hmac.compare_digest(token.encode(), tokens.issue(key, subject).encode()):
            return None
        own = Seat.parse(seat)
        return WorkerIdentity(namespace, Seat(own.owner, Role.ZOMBIE) if zombie else own, zombie)
