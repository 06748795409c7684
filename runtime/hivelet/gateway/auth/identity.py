"""Defines who is calling, and checks what that caller may do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.api import SIGN_IN_COOKIE, SIGNED_IN, TOKEN_HEADER, LoginClaim
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import WorkerPool
from hivelet.resources.spec.webhooks import WEBHOOK_CALLER

Verb = Literal[
    "call", "read", "approve", "cancel", "evaluate", "publish", "register", "list", "backup", "restore", "purge"
]
_KINDS = ("agents", "swarms")


@dataclass(frozen=True)
class CallerToken:
    """Holds the token with which an identity provider has vouched for a caller."""

    value: str = field(repr=False)
    issuer: str | None
    """The only authorization server that may be shown the token. In local mode, the user's manifests choose it."""
    expires: float


@dataclass(frozen=True)
class Caller:
    origin: CallerInfo
    owner: bool = False
    """Whether the caller owns a local-mode gateway, and so may act as any approver."""
    token: CallerToken | None = field(default=None, compare=False)
    cluster_user: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The `uid` and `extra` by which the API server knows the caller. No run has them, as they may be secret."""


@dataclass(frozen=True)
class WorkerIdentity:
    namespace: str
    pool: WorkerPool
    instance: str
    """The worker's pod or process. For a zombie, this is its only name."""
    account: str | None = None
    """The worker's ServiceAccount, if that is not the one that Hivelet makes for the pool."""

    def belongs_to(self, catalog: Catalog) -> bool:
        """Returns whether the catalog gives the pool the worker's ServiceAccount."""
        agent = catalog.agents.get(str(self.pool))
        return self.account is None or bool(agent and agent.service_account == self.account)


@dataclass(frozen=True)
class OperatorIdentity:
    pass


Identity = Caller | WorkerIdentity | OperatorIdentity


class Access(Protocol):
    """Authenticates and authorises callers. A cluster and local mode each have an implementation."""

    async def identify(self, token: str) -> Identity | None: ...

    async def redeem(self, claim: LoginClaim) -> Caller | None: ...

    async def may(self, caller: Caller, verb: Verb, namespace: str, resource: str, name: str) -> bool:
        """Says whether the action is allowed.

        An empty name means all names, and an empty namespace the whole cluster.
        """


async def identify(connection: HTTPConnection, access: Access) -> Identity:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    token = connection.headers.get(TOKEN_HEADER, token if scheme.lower() == "bearer" else "").strip()
    # Another site can make a browser send the cookie, but not together with this header.
    if connection.headers.get(TOKEN_HEADER) == SIGNED_IN:
        token = connection.cookies.get(SIGN_IN_COOKIE, "")
    if token and (identity := await access.identify(token)):
        return identity
    refused = "The token is not valid. It may be incomplete, expired or revoked."
    message = refused if token else "Send a token as `Authorization: Bearer TOKEN`."
    raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


@dataclass(frozen=True)
class Principal:
    """Checks the permissions of a person or a service in one namespace. The `must` methods raise a 403 error."""

    access: Access
    caller: Caller
    catalog: Catalog

    async def may(self, name: str, *verbs: Verb) -> bool:
        """Says whether any of the verbs is allowed on `name`.

        For an unknown name, a permission on either kind counts.
        """
        catalog = self.catalog
        kinds = ["agents"] if name in catalog.agents else ["swarms"] if name in catalog.swarms else ["agents", "swarms"]
        for verb in verbs:
            for kind in kinds:
                if await self.access.may(self.caller, verb, catalog.namespace, kind, name):
                    return True
        return False

    async def must(self, name: str, *verbs: Verb) -> None:
        if not await self.may(name, *verbs):
            raise self.forbidden(verbs[0], f"`{name}`")

    async def is_caller(self, caller: str, target: str) -> bool:
        """Says whether the principal may answer a run's questions. Approvers answer for a webhook's sender."""
        if caller.startswith(WEBHOOK_CALLER):
            return await self.may(target, "approve")
        return self.caller.owner or await self.may_access_run(caller, target)

    async def must_be_caller(self, caller: str, target: str) -> None:
        if caller.startswith(WEBHOOK_CALLER):
            await self.must(target, "approve")
        elif not await self.is_caller(caller, target):
            raise HTTPException(403, f"This question is for the run's caller, `{caller}`.")

    async def must_for_events(self, type: str, *verbs: Verb) -> None:
        """Requires one of the verbs on events of this type. An empty type means all events."""
        for verb in verbs:
            if await self.access.may(self.caller, verb, self.catalog.namespace, "events", type):
                return
        raise self.forbidden(verbs[0], f"the events `{type}`" if type else "all events")

    async def may_for_all(self, verb: Verb) -> bool:
        """Says whether the verb is allowed on every Agent and Swarm."""
        return all([await self.access.may(self.caller, verb, self.catalog.namespace, kind, "") for kind in _KINDS])

    async def must_for_all(self, verb: Verb) -> None:
        if not await self.may_for_all(verb):
            raise self.forbidden(verb, "every Agent and Swarm")

    async def callable(self) -> list[str]:
        """Returns the Agents and Swarms that the principal may call."""
        found: list[str] = []
        for kind, names in (("agents", self.catalog.agents), ("swarms", self.catalog.swarms)):
            every = names and await self.access.may(self.caller, "call", self.catalog.namespace, kind, "")
            found += [name for name in names if every or await self.may(name, "call")]
        return found

    async def must_call_or_read(self) -> list[str]:
        """Returns the Agents and Swarms that it may call. If there are none, it must be allowed to read them all."""
        if not (names := await self.callable()):
            await self.must_for_all("read")
        return names

    def forbidden(self, verb: Verb, what: str) -> HTTPException:
        who, where = self.caller.origin.name, self.catalog.namespace
        return HTTPException(
            403, f"`{who}` may not {verb} {what} in `{where}`. That takes a Role with the verb `{verb}`."
        )

    async def may_access_run(self, caller: str, target: str, *verbs: Verb) -> bool:
        """Says whether the principal may access a run that `caller` sent to `target`.

        The run's own caller needs only the verb `call`. Anyone else needs one of `verbs`.
        """
        own: list[Verb] = ["call"] if caller == self.caller.origin.name else []
        return await self.may(target, *own, *verbs)


READING: tuple[Verb, ...] = ("read", "approve")
