"""Asks the API server which addresses belong to a namespace's Services, and which to the cluster."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_address, ip_network
from typing import TypeVar

from cachetools import TTLCache

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.addresses import Address, Network, address_of, is_public
from hivelet.k8s.kube import Kube, KubeError, Manifest

T = TypeVar("T")
_FRESH_SECONDS, _STALE_SECONDS, _RETRY_SECONDS = 10, 3_600, 30
_RANGES_SECONDS = 300
_SLICE_CONTROLLER = "endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io"
_WIDEST_SERVICE_BITS = 20


def is_headless(service: Manifest) -> bool:
    return bool(service["spec"].get("clusterIP") == "None")


def service_addresses(service: Manifest, slices: Iterable[Manifest], port: int) -> set[Address]:
    """Returns the Service's addresses that lead to the namespace's own pods.

    An ExternalName Service, or one with no selector, has none, because it can lead anywhere.
    """
    spec = service["spec"]
    if spec.get("type") == "ExternalName" or not spec.get("selector"):
        return set()
    if is_headless(service):
        endpoints = (endpoint for each in slices for endpoint in each.get("endpoints") or [])
        return {address_of(address) for endpoint in endpoints for address in endpoint["addresses"]}
    # Under IPVS, any other port of a Service's address is a port of the node.
    if any(each["port"] == port and each.get("protocol", "TCP") == "TCP" for each in spec.get("ports", [])):
        return set(map(address_of, spec["clusterIPs"]))
    return set()


def node_ranges(node: Manifest) -> Iterator[Network]:
    """Yields the ranges of a node and its pods. With IPv6, pods often take their addresses from the node's subnet."""
    yield from (ip_network(each, strict=False) for each in node["spec"].get("podCIDRs", []))
    for each in node.get("status", {}).get("addresses", []):
        if each["type"] in ("InternalIP", "ExternalIP"):
            with suppress(ValueError):
                address = ip_address(each["address"])
                yield ip_network((address, 64 if address.version == 6 else 32), strict=False)


def widest_service_range(api_server: str) -> Network:
    """Returns the widest possible range of Service addresses, given the address of the API server's Service.

    That Service has the range's first address, so the alignment of that address limits the range's width.
    """
    base = ip_address(api_server) - 1
    bits = min((int(base) & -int(base)).bit_length() - 1, _WIDEST_SERVICE_BITS)
    return ip_network((base, base.max_prefixlen - bits))


async def _read_with_retries(read: Callable[[], Awaitable[T]], last: T | None, what: str) -> T:
    """Reads from the API server, and falls back to `last` or else retries through a restart of the server.

    A failure here would be journaled, and so be permanent.
    """
    end = time.monotonic() + _RETRY_SECONDS
    while True:
        try:
            return await read()
        except KubeError as error:
            if last is not None:
                return last
            if time.monotonic() > end:
                raise HiveletError(Reason.UNAVAILABLE, f"Cannot read {what}: {error}") from None
        await asyncio.sleep(1)


class ClusterNetwork:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._fresh: TTLCache[tuple[str, str, int], set[Address]] = TTLCache(1024, _FRESH_SECONDS)
        self._last: TTLCache[tuple[str, str, int], set[Address]] = TTLCache(1024, _STALE_SECONDS)
        self._ranges: list[Network] | None = None
        self._ranges_until, self._reading = 0.0, asyncio.Lock()

    async def addresses_of_service(self, namespace: str, name: str, port: int, expected: Iterable[str]) -> set[Address]:
        """Returns one Service's addresses.

        It reads them again if one of `expected` is missing, as a new pod's would be.
        """
        key = (namespace, name, port)
        if (known := self._fresh.get(key)) and known.issuperset(map(address_of, expected)):
            return known

        async def read() -> set[Address]:
            service, slices = await self._kube.get("Service", namespace, name), []
            if service and is_headless(service):
                selector = f"kubernetes.io/service-name={name},{_SLICE_CONTROLLER}"
                slices = await self._kube.find("EndpointSlice", namespace, selector)
            self._fresh[key] = self._last[key] = found = service_addresses(service, slices, port) if service else set()
            return found

        return await _read_with_retries(read, self._last.get(key), f"Service `{name}`")

    async def ranges(self) -> list[Network]:
        """Returns the ranges of the cluster's Services, pods and nodes that would otherwise count as public."""
        if self._ranges is not None and self._reading.locked():
            return self._ranges
        async with self._reading:
            if self._ranges is None or time.monotonic() > self._ranges_until:
                self._ranges = await _read_with_retries(self._read_ranges, self._ranges, "the cluster's addresses")
                self._ranges_until = time.monotonic() + _RANGES_SECONDS
            return self._ranges

    async def _read_ranges(self) -> list[Network]:
        try:
            declared = await self._kube.find("ServiceCIDR", "")
            found = [ip_network(cidr) for each in declared for cidr in each["spec"]["cidrs"]]
        except KubeError as error:
            # ServiceCIDR objects exist only from Kubernetes 1.33 on.
            if error.status != 404:
                raise
            found = [widest_service_range(os.environ["KUBERNETES_SERVICE_HOST"])]
        async for node in self._kube.each("Node", ""):
            found += node_ranges(node)
        public = [each for each in found if is_public(each[0]) or is_public(each[-1])]
        return [
            *collapse_addresses(each for each in public if isinstance(each, IPv4Network)),
            *collapse_addresses(each for each in public if isinstance(each, IPv6Network)),
        ]
