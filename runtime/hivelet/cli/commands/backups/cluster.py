"""Connects an administrator's commands to the API server and the gateway."""

from dataclasses import dataclass
from typing import Any, Self

from hivelet.cli.connection import connect
from hivelet.client.api_server import api_server
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of
from hivelet.client.remote import Remote, Send, read
from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Manifest, manifest, path_to
from hivelet.protocol.backups import STATES_PATH, Archive, RestoreTarget

_PAGE = 250


@dataclass(frozen=True)
class Cluster:
    api: Send
    gateway: Remote

    @classmethod
    def of(cls, connection: ConnectionOptions) -> Self:
        return cls(api_server(connection)[0], connect(connection, cluster=True))

    def get(self, kind: str, namespace: str, name: str) -> Manifest | None:
        reply = self.api("GET", path_to(kind, namespace, name), {}, None)
        return None if reply.status == 404 else dict(read(reply))

    def find(self, kind: str, namespace: str, selector: str | None = None) -> list[Manifest]:
        found, next_page = list[Manifest](), None
        while True:
            query = query_of(limit=_PAGE, labelSelector=selector, **{"continue": next_page})
            page = read(self.api("GET", path_to(kind, namespace) + query, {}, None))
            found += [{**manifest(kind, {}), **each} for each in page["items"]]
            if not (next_page := page["metadata"].get("continue")):
                return found

    def call_gateway(self, method: str, path: str = "", body: object = None) -> Any:
        """Calls the gateway's API for backups and archives, and returns the JSON reply."""
        return read(self.gateway.call(method, STATES_PATH + path, body))

    def archives(self) -> list[Archive]:
        return [Archive.model_validate(each) for each in self.call_gateway("GET")["archives"]]

    def destination(self, namespace: str, replace: bool) -> RestoreTarget:
        """Returns the target for a restore into the namespace, which must exist and not be terminating."""
        found, system = self.get("Namespace", "", namespace), self.get("Namespace", "", "kube-system")
        if found is None or system is None:
            message = f"There is no namespace `{namespace}`. `kubectl create namespace {namespace}` makes it."
            raise HiveletError(Reason.NOT_FOUND, message)
        if "deletionTimestamp" in found["metadata"]:
            message = f"Namespace `{namespace}` is still being deleted. Try again when it is gone."
            raise HiveletError(Reason.UNAVAILABLE, message)
        return RestoreTarget(uid=found["metadata"]["uid"], cluster=system["metadata"]["uid"], replace=replace)
