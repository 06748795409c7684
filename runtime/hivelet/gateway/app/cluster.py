"""Runs the gateway in a cluster, as `hivelet serve gateway`."""

from contextlib import suppress
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings

from hivelet.base import web
from hivelet.base.process import stop_requested
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.app.server import serving
from hivelet.gateway.auth.cluster_access import ClusterAccess
from hivelet.gateway.auth.oidc import Oidc, OidcSettings
from hivelet.gateway.auth.single_sign_on import SingleSignOn
from hivelet.gateway.auth.store import SignInStore
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.models.credentials import drop_keys_from_environment
from hivelet.gateway.outbound.cluster_network import ClusterNetwork
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.outbound.secrets import ClusterSecrets
from hivelet.gateway.storage.bucket import BucketConfig
from hivelet.gateway.storage.checks import Loss
from hivelet.gateway.storage.client import Sentinels
from hivelet.gateway.storage.database import OUTAGES
from hivelet.guardian.addresses import AllowList
from hivelet.k8s.kube import Kube
from hivelet.protocol.credentials.signing import Keyring


class GatewaySettings(BaseSettings, env_prefix="HIVELET_"):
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
    """The operator's ServiceAccount, as `NAMESPACE:NAME`."""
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


async def serve(settings: GatewaySettings) -> None:
    stop = stop_requested()
    drop_keys_from_environment()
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
    # An outage does not prevent the start, because the engine repeats this check whenever Redis comes back.
    with suppress(*OUTAGES):
        await engine.health.check()
    kube, keyring = Kube(), Keyring(settings.keys)
    oidc = Oidc(settings.oidc) if settings.oidc else None
    sso = (
        SingleSignOn(oidc, keyring, SignInStore(engine.database, keyring)) if oidc and oidc.settings.client_id else None
    )
    access = ClusterAccess(kube, settings.operator_account, keyring, oidc, sso.sign_ins if sso else None)
    egress = Egress(settings.allowed_hosts, keyring, ClusterNetwork(kube))
    gateway = Gateway(engine, ClusterSecrets(kube), egress, keyring)
    for_ingress, optional = web.everywhere(8081), settings.certificate if settings.tls_only else None
    listeners = {
        web.everywhere(8080): optional,
        for_ingress: optional,
        web.everywhere(8443): settings.certificate,
    }
    async with serving(
        gateway, access, listeners, settings.drain_seconds, settings.public_url, for_ingress=for_ingress, sso=sso
    ):
        await stop.wait()
    await kube.close()
