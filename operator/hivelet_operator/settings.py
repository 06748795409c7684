from typing import Any, Literal

from pydantic_settings import BaseSettings


class Platform(BaseSettings, env_prefix="HIVELET_"):
    """What the chart tells the operator and the guardian alike, so that both render the same pods."""

    namespace: str
    image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[str] = []
    zombie_runtime_class: str = ""
    zombie_network_policy: dict[str, Any] | None = None
    gateway_ca: str | None = None
    """With TLS to the gateway. Each process reads it from the gateway's Secret when it starts."""

    @property
    def gateway_url(self) -> str:
        return f"{'https' if self.gateway_ca else 'http'}://hivelet-gateway.{self.namespace}.svc:8080"
