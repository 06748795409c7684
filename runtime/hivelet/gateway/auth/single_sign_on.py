"""Signs a person in through OpenID Connect's authorization code flow, with PKCE."""

import hmac
import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from starlette.exceptions import HTTPException

from hivelet.gateway.auth.identity import CallerToken
from hivelet.gateway.auth.oidc import Oidc
from hivelet.gateway.auth.store import SignInStore
from hivelet.protocol.credentials.signing import Keyring

log = logging.getLogger(__name__)
ATTEMPT_SECONDS = 600


def _random() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True)
class _PendingSignIn:
    """Holds what the browser keeps, encrypted, while it is away at the provider."""

    redirect_uri: str
    state: str = field(default_factory=_random)
    nonce: str = field(default_factory=_random)
    verifier: str = field(default_factory=_random, repr=False)
    expires: float = field(default_factory=lambda: time.time() + ATTEMPT_SECONDS)


def refusal(code: object) -> HTTPException:
    """Returns the error for a provider's refusal. Anyone can write a link with any text, so only a code is shown."""
    shown = code if re.fullmatch("[a-z_]{1,40}", str(code)) else "unknown_error"
    why = " The code has expired or was used already." if shown == "invalid_grant" else ""
    return HTTPException(401, f"The identity provider refused the sign-in ({shown}).{why}")


@contextmanager
def _asking_provider() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise refusal(error.error) from None
    except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:
        log.warning(
            "Cannot sign a person in: %s", error if isinstance(error, httpx2.HTTPError) else type(error).__name__
        )
        raise HTTPException(503, "The identity provider does not answer as it should. See the gateway's log.") from None


@dataclass(frozen=True)
class SingleSignOn:
    oidc: Oidc
    keyring: Keyring
    sign_ins: SignInStore

    def _client(self, attempt: _PendingSignIn, methods: list[str]) -> AsyncOAuth2Client:
        settings = self.oidc.settings
        secret = settings.client_secret_file and settings.client_secret_file.read_text().strip()
        posts = "client_secret_post" in methods
        return AsyncOAuth2Client(
            settings.client_id,
            secret,
            "none" if not secret else "client_secret_post" if posts else "client_secret_basic",
            scope=settings.scopes,
            redirect_uri=attempt.redirect_uri,
            code_challenge_method="S256",
            verify=self.oidc.trust,
            timeout=10,
        )

    async def begin(self, redirect_uri: str) -> tuple[str, str, str]:
        """Returns the provider's URL to send the browser to, the attempt's state, and what the browser must keep."""
        attempt = _PendingSignIn(redirect_uri)
        with _asking_provider():
            endpoint = (await self.oidc.metadata())["authorization_endpoint"]
            async with self._client(attempt, []) as client:
                url, _ = client.create_authorization_url(endpoint, attempt.state, attempt.verifier, nonce=attempt.nonce)
        return url, attempt.state, self.keyring.encrypt(asdict(attempt))

    def _attempt(self, kept: str, state: str) -> _PendingSignIn:
        fields = (self.keyring.decrypt(kept) if kept.isascii() else None) or {}
        if not (fields.get("verifier") and hmac.compare_digest(fields["state"].encode(), state.encode())):
            raise HTTPException(400, "This sign-in did not begin in this browser, or it began too long ago.")
        if time.time() > fields["expires"]:
            raise HTTPException(400, "This sign-in began too long ago.")
        return _PendingSignIn(**fields)

    async def finish(self, kept: str, state: str, code: str) -> str:
        """Exchanges the provider's code, and returns the token of the new sign-in."""
        attempt, settings = self._attempt(kept, state), self.oidc.settings
        with _asking_provider():
            provider = await self.oidc.metadata()
            async with self._client(attempt, provider.get("token_endpoint_auth_methods_supported", [])) as client:
                tokens = await client.fetch_token(
                    provider["token_endpoint"],
                    grant_type="authorization_code",
                    code=code,
                    code_verifier=attempt.verifier,
                )
            id_token = tokens["id_token"]
        claims = await self.oidc.verified(id_token, settings.client_id) or {}
        if claims.get("nonce") != attempt.nonce or claims.get("azp", settings.client_id) != settings.client_id:
            raise HTTPException(401, "The identity provider's token is not valid for this sign-in.")
        if (person := self.oidc.person_in(claims)) is None:
            message = f"The identity provider's token has no verified claim `{settings.username_claim}`."
            raise HTTPException(401, f"{message} An administrator must check `oidc.usernameClaim` and `oidc.scopes`.")
        token = CallerToken(id_token, self.oidc.issuer, claims["exp"])
        return await self.sign_ins.add(person, token, settings.session_seconds)
