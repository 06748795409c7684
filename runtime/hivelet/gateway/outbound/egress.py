"""Checks each URL from a manifest or a caller before the gateway calls it, and signs the request."""

import asyncio
import hashlib
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from pydantic_core import to_json

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.outbound.cluster_network import ClusterNetwork
from hivelet.gateway.outbound.dns import Lookups
from hivelet.gateway.outbound.reply_limits import WEBHOOK, ReplyLimit
from hivelet.gateway.outbound.transport import STREAM_DIGEST, OutboundRoute, Transport, new_pool
from hivelet.guardian.addresses import AllowList, is_in_cluster, service_in
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.credentials.signing import SIGNATURE_HEADER, KeyPurpose, Keyring

POST_SECONDS = 10
_SIGNATURE_SECONDS = 60


def claims_of(origin: CallerInfo, namespace: str, run: str) -> dict[str, object]:
    return {"sub": origin.name, "chain": origin.chain, "user": origin.user, "namespace": namespace, "run": run}


def _origin_of(url: str) -> tuple[str, str, int]:
    """Returns a URL's scheme, host and port. No error repeats the URL's path, which may be a secret."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not re.fullmatch(r"[-a-z0-9_.:]+", host) or parts.scheme not in ("http", "https") or "@" in parts.netloc:
        raise HiveletError(Reason.DENIED, "The address is not like `http://HOST:PORT/PATH`.")
    return parts.scheme, host, port or (443 if parts.scheme == "https" else 80)


def _is_domain_name(host: str) -> bool:
    return bool(re.search(r"\.[a-z]+\.?$", host))


class Egress:
    """Decides which hosts the gateway may call for a namespace, and builds the HTTP clients that enforce it."""

    def __init__(self, allowed: Iterable[str], keyring: Keyring, cluster: ClusterNetwork | None = None) -> None:
        """In a `cluster`, a host name of one word is a Service in the manifest's own namespace."""
        self._allowed = AllowList(allowed)
        self._keyring = keyring
        self._cluster = cluster
        self._lookups = Lookups()
        self._proxies = getproxies()
        self._pools: dict[str, aiohttp.ClientSession] = {}

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()

    def own_address(self, service: str, port: int) -> str:
        """Returns the URL of a Service that the operator has created. In local mode, the user starts its server."""
        return f"http://{service if self._cluster else '127.0.0.1'}:{port}"

    @cached_property
    def to_own_services(self) -> "Egress":
        """Returns the egress for an `own_address`, which needs no entry in the allow-list and takes no proxy."""
        found = Egress(["*.{namespace}.svc" if self._cluster else "127.0.0.1"], self._keyring, self._cluster)
        found._proxies = {}
        return found

    async def checked(self, url: str, namespace: str, *, look_up: bool = True) -> str:
        """Returns the URL to call, or refuses it early. Each request to the URL is checked again."""
        host = _origin_of(url)[1]
        parts = urlsplit(url)
        if self._cluster and re.fullmatch(r"[-a-z0-9]+", host) and host != "localhost":
            host = f"{host}.{namespace}.svc"
            parts = parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host)
        if look_up or not _is_domain_name(host) or not self._allowed.could_allow(host, namespace):
            await self.route(parts.geturl(), namespace)
        return parts.geturl()

    def _denied(self, host: str, port: int, namespace: str) -> HiveletError:
        setting = "the chart's `gateway.allowedHosts`" if self._cluster else "HIVELET_ALLOWED_HOSTS"
        why = "."
        if self._allowed.names(host, namespace):
            why = ", which is not a public address."
            if self._cluster and service_in(host, namespace):
                why = f", which is not a Service with a selector and the port {port}."
            elif self._cluster:
                why = f", which is neither a public address nor the name of a Service in `{namespace}`."
        message = f"The gateway may not call `{host}`{why} Change the address, or have it added to {setting}."
        return HiveletError(Reason.DENIED, message)

    def _proxy(self, scheme: str, host: str, port: int, addresses: Sequence[str]) -> str | None:
        proxy = self._proxies.get(scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass(f"{host}:{port}"):
            return None
        for entry in self._proxies.get("no", "").split(","):
            with suppress(ValueError):
                network = ip_network(entry.strip(), strict=False)
                if addresses and all(ip_address(each) in network for each in addresses):
                    return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def _allows(self, host: str, port: int, namespace: str, addresses: Sequence[str]) -> bool:
        allows = partial(self._allowed.allows, host, namespace, addresses)
        if not self._cluster:
            return allows()
        if allows() and allows(cluster=await self._cluster.ranges()):
            return True
        if not (service := service_in(host, namespace)):
            return False
        own = await self._cluster.addresses_of_service(namespace, service, port, addresses)
        return allows(own=own) and allows(own=own, cluster=await self._cluster.ranges())

    async def route(self, url: str, namespace: str, *, is_providers: bool = False) -> OutboundRoute:
        """Checks a URL, and returns the addresses or the proxy through which to reach it.

        `is_providers` marks a provider's default URL, which LiteLLM chose. Behind a proxy, its name need not be
        resolved here.
        """
        scheme, host, port = _origin_of(url)
        if not self._allowed.could_allow(host, namespace):
            raise self._denied(host, port, namespace)
        # A proxy resolves the name again. That does no harm if any address would do, or if TLS then checks the name.
        by_name = scheme == "https" or self._allowed.opens_private(host, namespace)
        proxy_may_resolve = (
            by_name and _is_domain_name(host) and not is_in_cluster(host) and self._allowed.names(host, namespace)
        )
        if proxy_may_resolve and is_providers and (proxy := self._proxy(scheme, host, port, ())):
            return OutboundRoute((), proxy)
        addresses = await self._lookups.addresses(host, namespace)
        proxy = self._proxy(scheme, host, port, addresses)
        if not addresses:
            if proxy_may_resolve and proxy:
                return OutboundRoute((), proxy)
            raise HiveletError(Reason.UNAVAILABLE, f"The host `{host}` is not known. Check the address.")
        if not await self._allows(host, port, namespace, addresses):
            raise self._denied(host, port, namespace)
        return OutboundRoute(() if proxy and by_name else addresses, proxy)

    def transport(self, namespace: str, sender: str, limit: ReplyLimit) -> Transport:
        """Returns a transport whose connections are closed with it."""
        return Transport(partial(self.route, namespace=namespace), sender, limit)

    def model_transport(self, namespace: str, sender: str, limit: ReplyLimit, *, is_providers: bool) -> Transport:
        """Returns a transport whose connections stay open for the namespace's next call."""
        if namespace not in self._pools:
            self._pools[namespace] = new_pool()
        route = partial(self.route, namespace=namespace, is_providers=is_providers)
        return Transport(route, sender, limit, self._pools[namespace])

    def client(
        self,
        transport: Transport,
        claims: Mapping[str, object],
        headers: Mapping[str, str],
        seconds: float,
        kind: type[httpx2.AsyncClient] = httpx2.AsyncClient,
    ) -> httpx2.AsyncClient:
        """Returns an HTTP client that signs each request's URL and body, and follows no redirect."""

        async def sign(request: httpx2.Request) -> None:
            own = {"aud": str(request.url), "jti": uuid.uuid4().hex}
            own["sha256"] = request.extensions.get(STREAM_DIGEST) or hashlib.sha256(await request.aread()).hexdigest()
            signature = self._keyring.sign(KeyPurpose.REQUEST, {**claims, **own}, _SIGNATURE_SECONDS)
            request.headers[SIGNATURE_HEADER] = signature

        hooks = {"request": [sign]}
        return kind(transport=transport, trust_env=False, headers=headers, timeout=seconds, event_hooks=hooks)

    async def post(
        self, url: str, namespace: str, body: object, claims: Mapping[str, object], headers: Mapping[str, str]
    ) -> str | None:
        """Posts a webhook, and returns what went wrong, if anything did. A `body` of bytes must already be JSON."""
        content = body if isinstance(body, bytes) else to_json(body)
        try:
            async with asyncio.timeout(POST_SECONDS):
                url = await self.checked(url, namespace)
                async with (
                    self.client(
                        self.transport(namespace, "The webhook", WEBHOOK), claims, headers, POST_SECONDS
                    ) as http,
                    http.stream("POST", url, content=content, headers={"Content-Type": "application/json"}) as reply,
                ):
                    return None if reply.is_success else f"status {reply.status_code}"
        except HiveletError as error:
            return error.message
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            return type(error).__name__
