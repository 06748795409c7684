"""Creates the platform's own Secrets when they are absent, so that no secret is in a template or a Helm release."""

import secrets
import time
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Kube, age_seconds, manifest
from hivelet.protocol.api import LOGIN_SECONDS
from hivelet.protocol.credentials import signing
from hivelet.resources.kinds.native import Secret
from hivelet_operator.pki import ca_bundle, certificates

Files = dict[str, bytes]
GUARDIAN, GATEWAY = "hivelet-guardian", "hivelet-gateway"
_KEYS = "hivelet-signing-keys"


def _redis_password() -> Files:
    password = secrets.token_hex(32)
    return {"password": password.encode(), "redis.conf": f"requirepass {password}\n".encode()}


@dataclass(frozen=True)
class Credentials:
    kube: Kube
    namespace: str
    redis_secret: str | None
    tls_services: list[str]
    key_seconds: int

    async def _reconcile_secret(self, name: str, wanted: Callable[[Files], Files]) -> Files:
        found = await self.kube.get("Secret", self.namespace, name)
        files = wanted(stored := Secret.model_validate(found).content() if found else {})
        data = {key: b64encode(content).decode() for key, content in files.items()}
        if found is None:
            await self.kube.create(manifest("Secret", {"name": name, "namespace": self.namespace}, data=data))
        elif files != stored:
            await self.kube.replace({**found, "data": data})
        return files

    async def _when_absent(self, name: str, make: Callable[[], Files]) -> Files:
        return await self._reconcile_secret(name, lambda stored: stored or make())

    async def reconcile(self) -> dict[str, str]:
        """Brings the Secrets and the webhooks' CA bundle up to date, and deletes expired Logins.

        Returns the CA bundle of each Service that has a certificate.
        """
        if self.redis_secret:
            await self._when_absent(self.redis_secret, _redis_password)
        await self._reconcile_secret(_KEYS, lambda stored: signing.rotated(stored, time.time(), self.key_seconds))
        current = {}
        for service in (GUARDIAN, *self.tls_services):
            files = await self._when_absent(
                f"{service}-tls", partial(certificates.for_service, service, self.namespace)
            )
            current[service] = files["ca.crt"].decode()
        trusted = await ca_bundle.reconcile(self.kube, self.namespace, current)
        await self._trust(b64encode(trusted[GUARDIAN].encode()).decode())
        for login in await self.kube.find("Login", self.namespace):
            if age_seconds(login) > LOGIN_SECONDS:
                await self.kube.delete(login)
        return trusted

    async def _trust(self, bundle: str) -> None:
        for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
            found = await self.kube.get(kind, "", GUARDIAN)
            if found is None:
                raise HiveletError(Reason.NOT_FOUND, f"There is no {kind} `{GUARDIAN}` yet.")
            if any(webhook["clientConfig"].get("caBundle") != bundle for webhook in found["webhooks"]):
                for webhook in found["webhooks"]:
                    webhook["clientConfig"]["caBundle"] = bundle
                await self.kube.replace(found)
