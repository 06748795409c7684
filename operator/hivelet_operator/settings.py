"""Defines the settings that the operator and the guardian share."""

from typing import Any, Literal

from pydantic_settings import BaseSettings

from hivelet.resources.base import Model
from hivelet.resources.spec.common import Resources


class NetworkSettings(Model):
    """Holds what the NetworkPolicies of the agents' namespaces are made from."""

    dns: list[dict[str, Any]]
    api_server: list[dict[str, Any]] = []
    packages: list[dict[str, Any]] = []
    """The egress rules of the pods that install packages."""
    default_deny: bool = False
    """Whether the cluster denies traffic by means that are not NetworkPolicies, and that the operator cannot see."""


class ResourceBounds(Model):
    """Holds what a namespace's LimitRanges and ResourceQuotas ask of each container, by the name of the resource."""

    min: dict[str, str] = {}
    max: dict[str, str] = {}
    ratio: dict[str, str] = {}
    """How many times its request a limit may be."""
    default_limits: dict[str, str] = {}
    needs_limit: list[str] = []


class PlatformSettings(BaseSettings, env_prefix="HIVELET_"):
    """Holds the settings that the chart gives both the operator and the guardian, so that they render the same pods."""

    namespace: str
    image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[str] = []
    run_as_user: int | Literal["none"] = 65532
    """With `none`, the cluster or the image chooses the user."""
    worker_resources: Resources = Resources()
    zombie_runtime_class: str = ""
    network: NetworkSettings | None = None
    outbound_variables: dict[str, str] = {}
    """The variables that name the proxy and the private CA, for the pods that may call other hosts."""
    python_index: str = ""
    npm_registry: str = ""
    watch_namespaces: list[str] = []
    """The namespaces to watch. An empty list means all namespaces."""
    cluster: str = ""
    """The UID of `kube-system`, which the operator reads at its start."""
    gateway_ca: str | None = None
    """The CA bundle that verifies the gateway. It comes from the ConfigMap `hivelet-authorities`."""
    guardian_ca: str | None = None
    bounds: ResourceBounds = ResourceBounds()
    """The bounds of the namespace whose pods are being rendered."""

    @property
    def operator(self) -> str:
        """Returns the user name of the operator's ServiceAccount."""
        return f"system:serviceaccount:{self.namespace}:hivelet-operator"

    @property
    def watched(self) -> list[str]:
        return sorted({self.namespace, *self.watch_namespaces}) if self.watch_namespaces else []

    def watches(self, namespace: str) -> bool:
        return not self.watched or namespace in self.watched

    @property
    def gateway_url(self) -> str:
        return f"https://hivelet-gateway.{self.namespace}.svc:8443"

    @property
    def guardian_url(self) -> str:
        return f"https://hivelet-guardian.{self.namespace}.svc"
