"""Renders the NetworkPolicies of the pods that Hivelet makes. These are pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hivelet.k8s.kube import Manifest, manifest
from hivelet.resources.base import GROUP
from hivelet.resources.pools import Role
from hivelet.resources.spec.selector import Selector
from hivelet_operator.render.objects import MANAGED, OLD_VERSION, stamped
from hivelet_operator.settings import NetworkSettings, PlatformSettings

_TLS_PORT = 8443
# A policy sees the port of the server's pod, which is 5353 for OpenShift's DNS.
_DNS_PORTS = [{"protocol": protocol, "port": port} for port in (53, 5353) for protocol in ("UDP", "TCP")]
_INSTALLING_COMMANDS = (["hivelet", "serve", "installer"], ["hivelet", "serve", "bridge"])


def address_peer(address: str) -> Manifest:
    return {"ipBlock": {"cidr": f"{address}/{128 if ':' in address else 32}"}}


def _platform_peer(component: str, platform: PlatformSettings) -> Manifest:
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": platform.namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "hivelet", "app.kubernetes.io/component": component}},
    }


def _to_platform(component: str, platform: PlatformSettings) -> Manifest:
    return {"to": [_platform_peer(component, platform)], "ports": [{"protocol": "TCP", "port": _TLS_PORT}]}


def _to_gateway_and_dns(platform: PlatformSettings, network: NetworkSettings) -> list[Manifest]:
    return [_to_platform("gateway", platform), {"to": network.dns, "ports": _DNS_PORTS}]


def _policy(metadata: Manifest, types: list[str], **rules: list[Manifest]) -> Manifest:
    spec = {"podSelector": {"matchLabels": metadata["labels"]}, "policyTypes": types, **rules}
    return manifest("NetworkPolicy", metadata, spec=spec)


def only_from_gateway(metadata: Manifest, platform: PlatformSettings) -> list[Manifest]:
    """Renders the policy that lets only the gateway reach a child's pods, so that nobody can bypass the guardian."""
    rules = [{"from": [_platform_peer("gateway", platform)]}]
    return [_policy(metadata, ["Ingress"], ingress=rules)] if platform.network else []


def only_to_gateway(metadata: Manifest, platform: PlatformSettings) -> list[Manifest]:
    """Renders the policy of zombies, which nothing may reach, and which reach only the gateway and DNS."""
    network = platform.network
    return [_policy(metadata, ["Ingress", "Egress"], egress=_to_gateway_and_dns(platform, network))] if network else []


@dataclass(frozen=True)
class NamespaceNetwork:
    """Holds what decides which of a namespace's pods need a policy to get out."""

    policies: Sequence[Manifest] = ()
    api_server: Manifest | None = None
    """The EndpointSlice of the API server. A policy sees those addresses, and not the address of its Service."""

    def _denies_egress(self, labels: Mapping[str, str]) -> bool:
        return any(
            "Egress" in each["spec"].get("policyTypes", [])
            and not MANAGED.items() <= each["metadata"].get("labels", {}).items()
            and Selector.model_validate(each["spec"].get("podSelector", {})).selects(labels)
            for each in self.policies
        )

    def _to_api_server(self, network: NetworkSettings) -> list[Manifest]:
        found = self.api_server or {}
        addresses = sorted(address for each in found.get("endpoints") or [] for address in each["addresses"])
        ports = sorted({443, *(each["port"] for each in found.get("ports") or [])})
        peers = [*map(address_peer, addresses), *network.api_server]
        return [{"to": peers, "ports": [{"protocol": "TCP", "port": port} for port in ports]}] if peers else []

    def egress_policies(self, children: Sequence[Manifest], platform: PlatformSettings) -> list[Manifest]:
        """Renders a policy that opens what Hivelet needs, for each Deployment whose pods are denied egress.

        Other pods get none, because a policy would take away all else that they can reach.
        """
        network, found = platform.network, []
        for child in (each for each in children if each["kind"] == "Deployment"):
            own, template = child["metadata"], child["spec"]["template"]
            if not network or OLD_VERSION in own["labels"]:
                continue
            if not (network.default_deny or self._denies_egress(template["metadata"]["labels"])):
                continue
            rules = _to_gateway_and_dns(platform, network)
            if own["labels"][f"{GROUP}/role"] == Role.BUILDER:
                rules.append(_to_platform("guardian", platform))
            if template["spec"].get("automountServiceAccountToken") is not False:
                rules += self._to_api_server(network)
            if template["spec"]["containers"][0].get("command") in _INSTALLING_COMMANDS:
                rules += network.packages
            metadata = {key: own[key] for key in ("namespace", "labels", "ownerReferences")}
            metadata["name"] = own["name"].replace("hivelet-", "hivelet-egress-", 1)
            found.append(stamped(_policy(metadata, ["Egress"], egress=rules)))
        return found
