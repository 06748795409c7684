"""A bare Kubernetes API server on etcd. It has no nodes and no controllers, so no pod ever starts."""

import secrets
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hivelet.k8s.connection import ApiConnection
from hivelet.k8s.kube import Kube, KubeError
from hivelet.resources.kinds.registry import KINDS
from tests.support.manifests import ROOT
from tests.support.servers.programs import free_port, from_conda_forge, server
from tests.support.waiting import until


@dataclass(frozen=True)
class ApiServer:
    url: str
    token: str
    authority: Path
    kube: Kube
    """Hivelet's own client, signed in as an administrator."""

    def kubeconfig(self, path, **user):
        """Writes the administrator's kubeconfig, with more fields for its user, and returns the path."""
        cluster = {"server": self.url, "certificate-authority": str(self.authority)}
        config = {"clusters": [{"name": "a", "cluster": cluster}], "current-context": "a"}
        config["users"] = [{"name": "a", "user": {"token": self.token, **user}}]
        path.write_text(
            yaml.safe_dump(config | {"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]})
        )
        return path

    async def post(self, path, body):
        return await self.kube._request("POST", path, None, body)


async def _answers(kube, kind):
    with suppress(KubeError):
        await kube.find(kind, "default")
        return await kube.get("Namespace", "", "default")


@asynccontextmanager
async def api_server(folder, *flags):
    """Yields a server that knows Hivelet's kinds."""
    port, etcd_port, token = free_port(), free_port(), secrets.token_hex()
    (folder / "token").write_text(token)
    (folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
    key = ec.generate_private_key(ec.SECP256R1())
    pem = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    (folder / "accounts.key").write_bytes(key.private_bytes(*pem))
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    etcd = [
        await from_conda_forge("etcd") / "etcd",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    api = [
        await from_conda_forge("kubernetes-server") / "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=.",
        "--token-auth-file=users.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--watch-cache=false",
        *flags,
    ]
    async with server(folder, etcd_port, *etcd), server(folder, port, *api):
        await until((folder / "apiserver.key").exists)
        url, authority = f"https://127.0.0.1:{port}", folder / "apiserver.crt"
        found = ApiServer(url, token, authority, kube := Kube(ApiConnection(url, folder / "token", authority, most=0)))
        try:
            await until(lambda: _answers(kube, "ConfigMap"), every=0.2)
            for file in (ROOT / "crds").glob("*.yaml"):
                await found.post(
                    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", yaml.safe_load(file.read_text())
                )
            for kind in KINDS:
                await until(lambda kind=kind: _answers(kube, kind), every=0.1)
            yield found
        finally:
            await kube.close()
