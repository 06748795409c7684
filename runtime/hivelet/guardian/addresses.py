"""Decides which addresses the gateway may call on behalf of a manifest or a caller."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
# These networks contain the gateway's own host, and the addresses where clouds serve instance credentials. Only an
# allow-list entry that lies inside one of them allows an address in it.
_GUARDED = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "100.100.100.200", "168.63.129.16"),
        *("192.0.0.192", "::/127", "fe80::/10", "ff00::/8", "fd00:ec2::/32", "fd20:ce::254"),
    )
]
_NAT64, _GLOBAL_UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Older releases of Python count parts of these networks as global. A 6to4 address can lead to any IPv4 address.
_NOT_GLOBAL = [ip_network("192.0.0.0/24"), ip_network("2002::/16")]
_IN_CLUSTER = re.compile(r"\.(svc|cluster\.local)$")


def address_of(text: str) -> Address:
    """Parses an IP address. An IPv6 address that stands for an IPv4 address is returned as that IPv4 address."""
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def is_public(address: Address) -> bool:
    routed = address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)
    return routed and not any(address in network for network in (*_GUARDED, *_NOT_GLOBAL))


def is_in_cluster(host: str) -> bool:
    return bool(_IN_CLUSTER.search(_normalized(host)))


def service_in(host: str, namespace: str) -> str | None:
    """Returns the Service in `namespace` that the host name refers to, directly or through one of its pods."""
    found = re.fullmatch(rf"(?:[^.]+\.)?([-a-z0-9]+)\.{re.escape(namespace)}(?:\.svc(?:\..+)?)?", _normalized(host))
    return found[1] if found else None


def _normalized(host: str) -> str:
    return host.lower().removesuffix(".")


class AllowList:
    """Holds the networks, addresses and host name patterns that the gateway may call.

    A pattern may contain `*` and `{namespace}`. A host that matches a pattern may have public addresses, and the
    addresses of the namespace's own Services. It may have other private addresses too, unless the pattern also covers
    names that a manifest's author can point anywhere.
    """

    def __init__(self, entries: Iterable[str]) -> None:
        self._networks = []
        self._patterns = []
        for entry in entries:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                if set(entry) & set("/: "):
                    raise ValueError(f"`{entry}` is neither a network nor a pattern of host names") from None
                self._patterns.append(_normalized(entry))

    def _matching(self, host: str, namespace: str) -> list[str]:
        return [
            each for each in self._patterns if fnmatchcase(_normalized(host), each.replace("{namespace}", namespace))
        ]

    def names(self, host: str, namespace: str) -> bool:
        """Returns whether a pattern matches the host's name."""
        return bool(self._matching(host, namespace))

    def _trusts_name(self, host: str, namespace: str) -> bool:
        if f".{namespace}.svc." in f"{_normalized(host)}.":
            return _normalized(host) in self._patterns
        return any(pattern.strip("*?.") for pattern in self._matching(host, namespace))

    def opens_private(self, host: str, namespace: str) -> bool:
        """Returns whether the host is allowed to have any private address."""
        return self._trusts_name(host, namespace) or any(network.prefixlen == 0 for network in self._networks)

    def could_allow(self, host: str, namespace: str) -> bool:
        """Returns whether the host is worth a DNS lookup, since the lookup itself leaks the name to a name server."""
        return bool(self._networks) or self.names(host, namespace)

    def allows(
        self,
        host: str,
        namespace: str,
        addresses: Sequence[str],
        *,
        own: Collection[Address] = (),
        cluster: Sequence[Network] = (),
    ) -> bool:
        """Returns whether every address of the host is allowed.

        `own` are the addresses that belong to the namespace. The networks in `cluster` count as private even if they
        lie in a public range.
        """
        named, trusted = self.names(host, namespace), self._trusts_name(host, namespace)

        def passes(address: Address) -> bool:
            listed = [network for network in self._networks if address in network]
            if guarded := next((network for network in _GUARDED if address in network), None):
                return any(network.prefixlen >= guarded.prefixlen for network in listed)
            if listed or trusted or (named and address in own):
                return True
            inside = is_in_cluster(host) or any(address in network for network in cluster)
            return named and is_public(address) and not inside

        return bool(addresses) and all(passes(address_of(each)) for each in addresses)
