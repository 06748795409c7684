"""Who is calling."""

import hashlib
from dataclasses import dataclass
from typing import Protocol

from cachetools import TTLCache
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from hivelet.kube import Kube, KubeError, manifest
from hivelet.link.messages import AUDIENCE
from hivelet.resources.catalog import Seat

_TRUSTED_SECONDS = 30


@dataclass(frozen=True)
class Caller:
    name: str
    namespace: str | None
    """None: every namespace."""


@dataclass(frozen=True)
class WorkerIdentity:
    namespace: str
    seat: Seat
    instance: str
    """For a zombie, its pod or process."""


@dataclass(frozen=True)
class Operator:
    pass


Identity = Caller | WorkerIdentity | Operator


class Authenticator(Protocol):
    async def identify(self, token: str) -> Identity | None: ...


async def identify(connection: HTTPConnection, authenticator: Authenticator) -> Identity:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.strip() and (identity := await authenticator.identify(token.strip())):
        return identity
    raise HTTPException(401, "Send a valid token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})


class ServiceAccounts:
    """Projected ServiceAccount tokens for Hivelet's audience, checked by the API server."""

    def __init__(self, kube: Kube, operator: str) -> None:
        self._kube = kube
        self._operator = operator
        self._cache: TTLCache[bytes, Identity] = TTLCache(10_000, _TRUSTED_SECONDS)

    async def identify(self, token: str) -> Identity | None:
        key = hashlib.sha256(token.encode()).digest()
        identity = self._cache.get(key)
        if identity is None and (identity := await self._review(token)):
            self._cache[key] = identity
        return identity

    async def _review(self, token: str) -> Identity | None:
        try:
            review = await self._kube.create(
                manifest("TokenReview", {}, spec={"token": token, "audiences": [AUDIENCE]})
            )
        except KubeError:
            raise HTTPException(503, "The API server cannot check the token now. Try again.") from None
        status = review["status"]
        if not status.get("authenticated") or AUDIENCE not in status.get("audiences", []):
            return None
        user = status["user"]
        if not user["username"].startswith("system:serviceaccount:"):
            return None
        namespace, account = user["username"].split(":")[2:]
        if f"{namespace}:{account}" == self._operator:
            return Operator()
        if seat := Seat.of_account(account):
            pods = user.get("extra", {}).get("authentication.kubernetes.io/pod-uid")
            return WorkerIdentity(namespace, seat, pods[0]) if pods else None
        return Caller(user["username"], namespace)
