from typing import Any, Literal

from pydantic_settings import BaseSettings


class PlatformSettings(BaseSettings, env_prefix="HIVELET_"):
    """What the chart tells the operator and the guardian alike, so that both render the same pods."""

    namespace: str
    image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[str] = []
    zombie_runtime_class: str = ""
    zombie_network_policy: dict[str, Any] | None = None
    watch_namespaces: list[str] = []
    """With none, all of them."""
    cluster: str = ""
    """The UID of `kube-system`, which the operator reads at its start."""
    gateway_ca: str | None = None
    """The certificates that vouch for the gateway. They come from the ConfigMap of authorities."""

    @property
    def operator(self) -> str:
        return f"system:serviceaccount:{self.namespace}:hivelet-operator"

    @property
    def watched(self) -> list[str]:
        return sorted({self.namespace, *self.watch_namespaces}) if self.watch_namespaces else []

    def watches(self, namespace: str) -> bool:
        return not self.watched or namespace in self.watched

    @property
    def gateway_url(self) -> str:
        return f"https://hivelet-gateway.{self.namespace}.svc:8443"
