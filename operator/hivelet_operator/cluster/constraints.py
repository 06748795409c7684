"""Reads what a namespace demands of its pods: its LimitRanges, its ResourceQuotas and its NetworkPolicies."""

import asyncio
from pathlib import Path

from hivelet.k8s.kube import Kube
from hivelet_operator.render.network import NamespaceNetwork, address_peer
from hivelet_operator.render.resources import bounds_of
from hivelet_operator.settings import NetworkSettings, PlatformSettings


async def with_bounds(kube: Kube, platform: PlatformSettings, namespace: str) -> PlatformSettings:
    """Returns the settings with which the namespace's pods are rendered."""
    found = await asyncio.gather(kube.find("LimitRange", namespace), kube.find("ResourceQuota", namespace))
    return platform.model_copy(update={"bounds": bounds_of(*found)})


async def network_of(kube: Kube, platform: PlatformSettings, namespace: str) -> NamespaceNetwork:
    if platform.network is None:
        return NamespaceNetwork()
    found = await asyncio.gather(
        kube.find("NetworkPolicy", namespace), kube.get("EndpointSlice", "default", "kubernetes")
    )
    return NamespaceNetwork(*found)


def with_name_servers(network: NetworkSettings, resolver_file: Path = Path("/etc/resolv.conf")) -> NetworkSettings:
    """Adds the name servers that the kubelet gives to pods. No selector matches one on the node, like NodeLocal DNS."""
    lines = map(str.split, resolver_file.read_text().splitlines())
    addresses = [words[1] for words in lines if words[:1] == ["nameserver"]]
    return network.model_copy(update={"dns": [*network.dns, *map(address_peer, addresses)]})
