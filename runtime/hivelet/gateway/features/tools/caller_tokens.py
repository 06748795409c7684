"""Keeps each caller's newest token, so that a tool server's token exchange can act as that caller."""

import time
from dataclasses import asdict

from cachetools import TTLCache

from hivelet.base.values import digest
from hivelet.gateway.auth.identity import Caller, CallerToken
from hivelet.gateway.features.tools.store import ToolStore
from hivelet.protocol.credentials.signing import Keyring
from hivelet.resources.catalog import Catalog

_REWRITE_SECONDS = 10


class CallerTokens:
    """Stores tokens encrypted, until they expire, and only in a namespace that has a use for them.

    A token belongs to its caller and not to one run, so every later request of that caller renews it for a long run.
    """

    def __init__(self, store: ToolStore, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring
        self._written: TTLCache[str, bool] = TTLCache(10_000, _REWRITE_SECONDS)

    async def keep(self, catalog: Catalog, caller: Caller) -> None:
        """Stores the token of a caller who may call one of the namespace's agents."""
        token = caller.token
        if token is None or not any(each.acts_as_caller for each in catalog.tool_servers.values()):
            return
        key = digest(catalog.tenant, caller.origin.name, token.value)
        if key not in self._written and token.expires > time.time():
            sealed = self._keyring.encrypt(asdict(token))
            await self._store.keep_caller_token(catalog.tenant, caller.origin.name, sealed, token.expires)
            self._written[key] = True

    async def get(self, tenant: str, caller: str) -> CallerToken | None:
        sealed = await self._store.caller_token(tenant, caller)
        fields = self._keyring.decrypt(sealed) if sealed else None
        return CallerToken(**fields) if fields else None
