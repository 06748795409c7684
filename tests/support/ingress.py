"""A local gateway's port for an ingress, which asks a real API server who may do what, as a cluster's gateway does."""

import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hivelet.base import web
from hivelet.gateway.app.routes import applications
from hivelet.gateway.auth.cluster_access import ClusterAccess
from hivelet.k8s.kube import manifest
from tests.support.servers.tls_proxy import tls_proxy


@dataclass(frozen=True)
class Ingress:
    url: str
    authority: str
    listener: socket.socket

    def serving(self, hive, api, sso=None):
        gateway = hive.started.gateway
        access = ClusterAccess(api.kube, "default:operator", gateway.keyring, sso and sso.oidc, sso and sso.sign_ins)
        return web.serving(applications(gateway, access, "", sso, in_cluster=True)[1], self.listener, 1, None)


@asynccontextmanager
async def ingress(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with tls_proxy(folder / "proxy", f"http://127.0.0.1:{listener.getsockname()[1]}") as url:
            yield Ingress(url, str(folder / "proxy/ca.crt"), listener)


async def allow(api, kind, name, *verbs):
    """Lets a User or a Group do that to all Agents and Swarms in `default`."""
    metadata, rbac = {"name": name.replace(":", "-"), "namespace": "default"}, "rbac.authorization.k8s.io"
    rule = {"apiGroups": ["hivelet.dev"], "resources": ["agents", "swarms"], "verbs": verbs}
    await api.kube.create(manifest("Role", metadata, rules=[rule]))
    reference = {"apiGroup": rbac, "kind": "Role", "name": metadata["name"]}
    await api.kube.create(manifest("RoleBinding", metadata, roleRef=reference, subjects=[{"kind": kind, "name": name}]))
