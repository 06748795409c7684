"""Authenticates callers in a cluster, by ServiceAccount, key, Login or OIDC, and authorises them with RBAC."""

import hashlib
import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager

import jwt
from cachetools import TTLCache
from starlette.exceptions import HTTPException

from hivelet.base.values import digest
from hivelet.gateway.auth.identity import Caller, CallerToken, Identity, OperatorIdentity, Verb, WorkerIdentity
from hivelet.gateway.auth.oidc import Oidc
from hivelet.gateway.auth.store import SIGN_IN_PREFIX, SignInStore
from hivelet.guardian.grants import CallerInfo
from hivelet.k8s.kube import Kube, KubeError, Manifest, age_seconds
from hivelet.protocol.api import LOGIN_SECONDS, LoginClaim
from hivelet.protocol.credentials import api_keys
from hivelet.protocol.credentials.signing import ISSUER, Keyring
from hivelet.protocol.worker.link import AUDIENCE
from hivelet.resources.base import GROUP
from hivelet.resources.pools import Role, WorkerPool

_TRUSTED_SECONDS = 10


@contextmanager
def _asking_api_server() -> Iterator[None]:
    try:
        yield
    except KubeError:
        raise HTTPException(503, "The API server cannot check the caller now. Try again.") from None


def _caller(name: str, user: Manifest) -> Caller:
    known = {key: user[key] for key in ("uid", "extra") if user.get(key)}
    return Caller(CallerInfo(name=name, groups=user.get("groups", [])), cluster_user=known)


def _agent_named_by(audience: object) -> WorkerPool | None:
    """Returns the Agent whose worker has a token with this audience, as one with its own ServiceAccount has."""
    pool = WorkerPool.of_account(str(audience[0])) if isinstance(audience, list) and len(audience) == 1 else None
    return pool if pool and pool.role is Role.AGENT else None


class ClusterAccess:
    def __init__(
        self, kube: Kube, operator: str, keyring: Keyring, oidc: Oidc | None, sign_ins: SignInStore | None = None
    ) -> None:
        self._kube = kube
        self._operator = operator
        self._keyring = keyring
        self._oidc = oidc
        self._sign_ins = sign_ins
        self._identities: TTLCache[bytes, Identity] = TTLCache(10_000, _TRUSTED_SECONDS)
        self._allowed: TTLCache[str, bool] = TTLCache(10_000, _TRUSTED_SECONDS)

    async def identify(self, token: str) -> Identity | None:
        if token.startswith(SIGN_IN_PREFIX):
            # It is not cached, so that signing out takes effect at once on every gateway.
            return await self._sign_ins.caller(token) if self._sign_ins else None
        claims: Manifest = {}
        if not (place := api_keys.place_of(token)):
            try:
                # These unverified claims only choose the verifier, and reject an expired token that is still cached.
                claims = jwt.decode(token, options={"verify_signature": False})
                if time.time() >= claims.get("exp", 0):
                    return None
            except (jwt.PyJWTError, TypeError):
                return None
        key = hashlib.sha256(token.encode()).digest()
        if (identity := self._identities.get(key)) is None:
            with _asking_api_server():
                identity = await (self._check_key(token, *place) if place else self._check_token(token, claims))
            if identity:
                self._identities[key] = identity
        return identity

    async def _check_key(self, key: str, namespace: str, name: str) -> Caller | None:
        try:
            account = await self._kube.get("ServiceAccount", namespace, api_keys.account_of(name))
        except KubeError as error:
            # The gateway may not read a namespace that Hivelet does not watch.
            if error.status == 403:
                return None
            raise
        own = account["metadata"] if account else {}
        noted = own.get("annotations", {})
        matches = hmac.compare_digest(noted.get(api_keys.HASH_ANNOTATION, "").encode(), api_keys.hash_of(key).encode())
        if (
            not matches
            or "deletionTimestamp" in own
            or not api_keys.is_unexpired(noted.get(api_keys.EXPIRY_ANNOTATION))
        ):
            return None
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
        return _caller(f"system:serviceaccount:{namespace}:{own['name']}", {"groups": groups, "uid": own["uid"]})

    async def _check_token(self, token: str, claims: Manifest) -> Identity | None:
        if claims.get("iss") == ISSUER:
            found = self._keyring.verify_person_token(token)
            return Caller(found[0], cluster_user=found[1]) if found else None
        if self._oidc and claims.get("iss") == self._oidc.issuer:
            person = await self._oidc.verify_person_token(token)
            return Caller(person, token=CallerToken(token, self._oidc.issuer, claims["exp"])) if person else None
        return await self._review(token, _agent_named_by(claims.get("aud")))

    async def _review(self, token: str, agent: WorkerPool | None) -> Identity | None:
        user = await self._kube.user_of(token, agent.account if agent else AUDIENCE)
        if user is None or not user["username"].startswith("system:serviceaccount:"):
            return None
        namespace, account = user["username"].split(":")[2:]
        if pool := agent or WorkerPool.of_account(account):
            pods = user.get("extra", {}).get("authentication.kubernetes.io/pod-uid")
            return WorkerIdentity(namespace, pool, pods[0], account if agent else None) if pods else None
        return OperatorIdentity() if f"{namespace}:{account}" == self._operator else _caller(user["username"], user)

    async def redeem(self, claim: LoginClaim) -> Caller | None:
        """Deletes a recent Login whose proof matches the claim, and returns the person who created it."""
        with _asking_api_server():
            login = await self._kube.get("Login", self._operator.partition(":")[0], claim.login)
            proof = hashlib.sha256(claim.nonce.encode()).hexdigest()
            if (
                login
                and login["spec"]["proof"] == proof
                and age_seconds(login) < LOGIN_SECONDS
                and await self._kube.delete(login)
            ):
                return _caller(login["spec"]["user"], login["spec"])
        return None

    async def may(self, caller: Caller, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        user = {"username": caller.origin.name, "groups": caller.origin.groups, **caller.cluster_user}
        attributes = {"verb": verb, "group": GROUP, "resource": resource, "namespace": namespace, "name": name}
        if self._allowed.get(key := digest(user, attributes)):
            return True
        with _asking_api_server():
            self._allowed[key] = allowed = await self._kube.allows(user, attributes)
        return allowed
