"""Verifies the tokens that people get from an OpenID Connect provider."""

import asyncio
import logging
import ssl
import time
from pathlib import Path
from typing import Any

import httpx2
import jwt
from cachetools import TTLCache
from pydantic import Field
from starlette.exceptions import HTTPException

from hivelet.guardian.grants import CallerInfo
from hivelet.resources.base import Model

log = logging.getLogger(__name__)
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_FRESH_SECONDS = 300
_PAUSE_SECONDS = 5


class OidcSettings(Model):
    issuer: str
    client_id: str = ""
    """With it, the console signs people in."""
    client_secret_file: Path | None = Field(None, strict=False)
    scopes: list[str] = ["openid"]
    session_seconds: int = 8 * 3_600
    audience: str = ""
    """The audience of bearer tokens. The default is the client's id."""
    jwks_url: str = ""
    """The URL of the provider's keys. By default it is taken from the issuer's discovery document."""
    ca: str = ""
    username_claim: str = "sub"
    groups_claim: str = "groups"
    prefix: str = "oidc:"


class Oidc:
    def __init__(self, settings: OidcSettings) -> None:
        self.settings = settings
        self.trust = ssl.create_default_context(cadata=settings.ca or None)
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = self._last_attempt = float("-inf")
        self._fetching = asyncio.Lock()
        self._metadata: TTLCache[str, dict[str, Any]] = TTLCache(1, _FRESH_SECONDS)

    @property
    def issuer(self) -> str:
        return self.settings.issuer

    async def metadata(self) -> dict[str, Any]:
        """Returns the provider's discovery document."""
        if (found := self._metadata.get(self.issuer)) is None:
            async with httpx2.AsyncClient(verify=self.trust, timeout=10) as http:
                reply = await http.get(f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
            found = self._metadata[self.issuer] = dict(reply.raise_for_status().json())
        return found

    async def _fetch(self) -> None:
        url = self.settings.jwks_url or (await self.metadata())["jwks_uri"]
        async with httpx2.AsyncClient(verify=self.trust, timeout=10) as http:
            keys = jwt.PyJWKSet.from_dict((await http.get(url)).raise_for_status().json()).keys
        self._keys, self._fetched = {key.key_id: key for key in keys}, time.monotonic()

    async def _key(self, id: str | None) -> jwt.PyJWK | None:
        async with self._fetching:
            now = time.monotonic()
            # An unknown id may be the provider's next key. The pause keeps made-up ids from flooding the provider.
            if (
                id not in self._keys or now > self._fetched + _FRESH_SECONDS
            ) and now > self._last_attempt + _PAUSE_SECONDS:
                self._last_attempt = now
                try:
                    await self._fetch()
                except (httpx2.HTTPError, jwt.PyJWTError, ValueError, KeyError, TypeError) as error:
                    log.warning("Cannot fetch the keys of %s: %r", self.issuer, error)
        if time.monotonic() > self._fetched + 2 * _FRESH_SECONDS:
            raise HTTPException(503, "The identity provider's keys cannot be fetched. Try again.")
        return self._keys.get(id)

    async def verify_person_token(self, token: str) -> CallerInfo | None:
        """Returns the person that a bearer token identifies, or None if the token is not valid."""
        claims = await self.verified(token, self.settings.audience or self.settings.client_id)
        return self.person_in(claims) if claims else None

    async def verified(self, token: str, audience: str) -> dict[str, Any] | None:
        """Returns the token's claims, or None unless the provider signed it for this audience."""
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS or not (key := await self._key(header.get("kid"))):
                return None
            checks: dict[str, Any] = {"options": {"require": ["exp"], "verify_iat": False}, "issuer": self.issuer}
            return jwt.decode(token, key, _ALGORITHMS, audience=audience, **checks)
        except jwt.PyJWTError:
            return None

    def person_in(self, claims: dict[str, Any]) -> CallerInfo | None:
        settings = self.settings
        name, groups = claims.get(settings.username_claim), claims.get(settings.groups_claim) or []
        unverified = settings.username_claim == "email" and claims.get("email_verified", True) is not True
        if not (name and isinstance(name, str)) or unverified:
            return None
        name, *groups = [
            f"{settings.prefix}{each}" for each in (name, *(groups if isinstance(groups, list) else [groups]))
        ]
        # Kubernetes gives its own users and groups rights that no provider may claim.
        if name.startswith("system:"):
            return None
        return CallerInfo(name=name, groups=[group for group in groups if not group.startswith("system:")])
