from typing import Literal

from pydantic_settings import BaseSettings


class Settings(BaseSettings, env_prefix="HIVELET_"):
    """What the chart tells the operator about the platform."""

    namespace: str
    image: str
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    image_pull_secrets: list[str] = []
    redis_secret: str | None = None
    """The Secret to make for the bundled Redis."""

    @property
    def gateway_url(self) -> str:
        return f"http://hivelet-gateway.{self.namespace}.svc:8080"
