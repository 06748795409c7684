"""Reads the API keys and header values that manifests refer to from Secrets."""

import asyncio
import time
from collections.abc import Iterable
from typing import Protocol

from cachetools import TTLCache

from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Kube, KubeError
from hivelet.resources.kinds.native import Secret, value_of
from hivelet.resources.spec.common import KeyRef
from hivelet.resources.spec.tools import HttpHeader

_FRESH_SECONDS, _STALE_SECONDS, _RETRY_SECONDS = 10, 3_600, 30


class Secrets(Protocol):
    @property
    def environment_is_users(self) -> bool:
        """Says whether a provider's usual variable in the gateway's own environment may replace a Secret."""

    async def get(self, namespace: str, ref: KeyRef) -> str: ...


class ClusterSecrets:
    environment_is_users = False

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._cache: TTLCache[tuple[str, str], Secret] = TTLCache(1024, _FRESH_SECONDS)
        self._last: TTLCache[tuple[str, str], Secret] = TTLCache(1024, _STALE_SECONDS)

    async def get(self, namespace: str, ref: KeyRef) -> str:
        return value_of(self._cache.get((namespace, ref.name)) or await self._read(namespace, ref.name), ref)

    async def _read(self, namespace: str, name: str) -> Secret | None:
        """Reads a Secret. A failure here would be journaled, so it retries through a restart of the API server."""
        key, end = (namespace, name), time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                found = await self._kube.get("Secret", namespace, name)
                break
            except KubeError as error:
                if error.is_outage and (last := self._last.get(key)):
                    return last
                # A refusal is retried too, because an API server refuses everybody just after it starts.
                if time.monotonic() > end:
                    raise HiveletError(Reason.UNAVAILABLE, f"Cannot read Secret `{name}`: {error}") from None
            await asyncio.sleep(1)
        self._last.pop(key, None)
        if found:
            self._cache[key] = self._last[key] = Secret.model_validate(found)
        return self._last.get(key)


async def header_values(
    source: Secrets, namespace: str, wanted: Iterable[HttpHeader]
) -> tuple[dict[str, str], list[str]]:
    """Returns the headers with their values filled in, and the secret values among them."""
    headers, secrets = {}, []
    for header in wanted:
        value = header.value or ""
        if header.secret:
            secrets.append(value := (await source.get(namespace, header.secret)).strip())
            if not (value and value.isascii() and value.isprintable()):
                message = f"The Secret `{header.secret.name}` must hold one line of ASCII for `{header.name}`."
                raise HiveletError(Reason.SECRET_MISSING, message)
        headers[header.name] = header.prefix + value
    return headers, secrets
