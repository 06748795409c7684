"""Which addresses the gateway may call for a manifest or a caller."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address
# The gateway's own host, and where clouds serve instance credentials. Only an entry that is inside one opens it.
_GUARDED = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "100.100.100.200", "168.63.129.16"),
        *("::/127", "fe80::/10", "ff00::/8", "fd00:ec2::/32", "fd20:ce::254"),
    )
]
_NAT64 = ip_network("64:ff9b::/96")


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


class AllowList:
    """An entry is a network or an address, or a pattern of host names with `*` and `{namespace}`."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._networks = []
        self._patterns = []
        for entry in entries:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                if set(entry) & set("/: "):
                    raise ValueError(f"`{entry}` is neither a network nor a pattern of host names") from None
                self._patterns.append(entry.lower())

    def names(self, host: str, namespace: str) -> bool:
        host = host.lower().removesuffix(".")
        return any(fnmatchcase(host, pattern.replace("{namespace}", namespace)) for pattern in self._patterns)

    def could_allow(self, host: str, namespace: str) -> bool:
        """Whether it is worth a lookup, which itself tells a name server the name."""
        return bool(self._networks) or self.names(host, namespace)

    def allows(self, host: str, namespace: str, addresses: Sequence[str]) -> bool:
        """Every address of the host must pass."""
        named = self.names(host, namespace)
        return bool(addresses) and all(self._passes(_unwrapped(ip_address(each)), named) for each in addresses)

    def _passes(self, address: Address, named: bool) -> bool:
        listed = [network for network in self._networks if address in network]
        if guarded := next((network for network in _GUARDED if address in network), None):
            return any(network.prefixlen >= guarded.prefixlen for network in listed)
        return named or bool(listed)
