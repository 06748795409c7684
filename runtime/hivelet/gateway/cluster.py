"""`hivelet serve gateway`."""

import socket
from pathlib import Path

from pydantic import PositiveInt, SecretStr
from pydantic_settings import BaseSettings

from hivelet.engine.core import Engine, EngineConfig
from hivelet.gateway.identity import ServiceAccounts
from hivelet.gateway.server import serving
from hivelet.kube import Kube
from hivelet.process import stop_requested
from hivelet.services.secrets import ClusterSecrets


class Settings(BaseSettings, env_prefix="HIVELET_"):
    redis_url: SecretStr
    redis_password_file: Path | None = None
    retention_seconds: PositiveInt
    operator_account: str
    """`NAMESPACE:NAME`."""


async def serve(settings: Settings) -> None:
    stop = stop_requested()
    password = settings.redis_password_file.read_text().strip() if settings.redis_password_file else None
    config = EngineConfig(settings.redis_url.get_secret_value(), password, retention_seconds=settings.retention_seconds)
    kube = Kube()
    dual = socket.has_dualstack_ipv6()
    listener = socket.create_server(("", 8080), family=socket.AF_INET6 if dual else socket.AF_INET, dualstack_ipv6=dual)
    accounts = ServiceAccounts(kube, settings.operator_account)
    async with serving(Engine(config), accounts, ClusterSecrets(kube), listener, drain_seconds=10):
        await stop.wait()
    await kube.close()
