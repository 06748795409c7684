"""`hivelet serve gateway`."""

from contextlib import suppress
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings

from hivelet import web
from hivelet.engine.core import OUTAGES, BucketConfig, Engine, EngineConfig, Loss, Sentinels
from hivelet.gateway.cluster_access import ClusterAccess
from hivelet.gateway.doors import Platform
from hivelet.gateway.oidc import Oidc, OidcSettings
from hivelet.gateway.server import serving
from hivelet.guardian.addresses import AllowList
from hivelet.kube import Kube
from hivelet.process import stop_requested
from hivelet.services.cluster_network import ClusterNetwork
from hivelet.services.egress import Egress
from hivelet.services.secrets import ClusterSecrets
from hivelet.signing import Keyring


class Settings(BaseSettings, env_prefix="HIVELET_"):
    redis_url: SecretStr
    redis_password_file: Path | None = None
    redis_accept_loss: list[Loss] = []
    sentinels: Sentinels | None = None
    bucket: BucketConfig | None = None
    queued_tasks: PositiveInt
    drain_seconds: PositiveInt
    retention_seconds: PositiveInt
    archive_seconds: NonNegativeInt = EngineConfig.archive_seconds
    audit_records: PositiveInt
    operator_account: str
    """`NAMESPACE:NAME`."""
    keys: Path
    certificate: Path
    tls_only: bool
    public_url: str = ""
    allowed_hosts: list[str]
    oidc: OidcSettings | None = None

    @field_validator("allowed_hosts")
    @classmethod
    def _parses(cls, entries: list[str]) -> list[str]:
        AllowList(entries)
        return entries


async def serve(settings: Settings) -> None:
    stop = stop_requested()
    config = EngineConfig(
        settings.redis_url.get_secret_value(),
        settings.redis_password_file,
        settings.sentinels,
        settings.bucket,
        accepted_losses=settings.redis_accept_loss,
        archive_seconds=settings.archive_seconds,
        queued_tasks=settings.queued_tasks,
        retention_seconds=settings.retention_seconds,
        audit_records=settings.audit_records,
    )
    engine = Engine(config)
    # The engine looks again whenever Redis comes back.
    with suppress(*OUTAGES):
        await engine.check_store()
    kube, keyring = Kube(), Keyring(settings.keys)
    access = ClusterAccess(kube, settings.operator_account, keyring, Oidc(settings.oidc) if settings.oidc else None)
    egress = Egress(settings.allowed_hosts, keyring, ClusterNetwork(kube))
    platform = Platform(engine, access, ClusterSecrets(kube), egress, keyring)
    listeners = {
        web.everywhere(8080): settings.certificate if settings.tls_only else None,
        web.everywhere(8443): settings.certificate,
    }
    async with serving(platform, listeners, settings.drain_seconds, settings.public_url):
        await stop.wait()
    await kube.close()
