"""Stores who is signed in to the console. Redis holds only the hash of each browser's token."""

import hashlib
import secrets
import time
from dataclasses import asdict

from hivelet.gateway.auth.identity import Caller, CallerToken
from hivelet.gateway.storage.database import Database
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.base import Record
from hivelet.protocol.credentials.signing import Keyring

SIGN_IN_PREFIX = "hvs_"


class _SignIn(Record):
    person: CallerInfo
    sealed_token: str
    """The provider's token, encrypted. A tool server that acts as the user needs it."""


class SignInStore:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    def _key(self, token: str) -> str:
        return f"{self._database.prefix}:sign-in:{hashlib.sha256(token.encode()).hexdigest()}"

    async def add(self, person: CallerInfo, provider_token: CallerToken, seconds: int) -> str:
        """Returns the token for the browser's cookie."""
        token = SIGN_IN_PREFIX + secrets.token_urlsafe(32)
        stored = _SignIn(person=person, sealed_token=self._keyring.encrypt(asdict(provider_token)))
        # Approving and canceling must work while Redis is full.
        await self._database.force("SET", self._key(token), stored.model_dump_json(), "EX", seconds)
        return token

    async def caller(self, token: str) -> Caller | None:
        if (stored := await self._database.redis.get(self._key(token))) is None:
            return None
        found = _SignIn.model_validate_json(stored)
        own = self._keyring.decrypt(found.sealed_token)
        return Caller(found.person, token=CallerToken(**own) if own and own["expires"] > time.time() else None)

    async def remove(self, token: str) -> None:
        await self._database.redis.delete(self._key(token))
