"""Calls the Kubernetes API with plain manifests."""

import json
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from hivelet.k8s.connection import ApiConnection
from hivelet.k8s.connection import KubeError as KubeError
from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.kinds.registry import KINDS

Manifest = dict[str, Any]
DIGEST = f"{GROUP}/digest"
"""The annotation that holds the digest of the rendered manifest that an object came from."""

_RBAC = "rbac.authorization.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_APIS = {
    "ConfigMap": ("v1", "configmaps"),
    "Deployment": ("apps/v1", "deployments"),
    "EndpointSlice": ("discovery.k8s.io/v1", "endpointslices"),
    "Event": ("v1", "events"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "LimitRange": ("v1", "limitranges"),
    "Login": (f"access.{GROUP}/{VERSION}", "logins"),
    "MutatingWebhookConfiguration": (_ADMISSION, "mutatingwebhookconfigurations"),
    "Namespace": ("v1", "namespaces"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
    "Node": ("v1", "nodes"),
    "Pod": ("v1", "pods"),
    "ResourceQuota": ("v1", "resourcequotas"),
    "Role": (_RBAC, "roles"),
    "RoleBinding": (_RBAC, "rolebindings"),
    "Secret": ("v1", "secrets"),
    "SelfSubjectReview": ("authentication.k8s.io/v1", "selfsubjectreviews"),
    "Service": ("v1", "services"),
    "ServiceAccount": ("v1", "serviceaccounts"),
    "ServiceCIDR": ("networking.k8s.io/v1", "servicecidrs"),
    "SubjectAccessReview": ("authorization.k8s.io/v1", "subjectaccessreviews"),
    "TokenReview": ("authentication.k8s.io/v1", "tokenreviews"),
    "ValidatingWebhookConfiguration": (_ADMISSION, "validatingwebhookconfigurations"),
    **{name: (f"{GROUP}/{VERSION}", kind.plural) for name, kind in KINDS.items()},
}
_DRY = {"dryRun": "All"}
_JSON = {"Content-Type": "application/json"}
_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_JSON_PATCH = {"Content-Type": "application/json-patch+json"}
_ONLY_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_PAGE = 250
_REQUEST_SECONDS = 30
_WATCH_SECONDS = 60


def manifest(kind: str, metadata: Mapping[str, Any], **fields: Any) -> Manifest:
    return {"apiVersion": _APIS[kind][0], "kind": kind, "metadata": dict(metadata), **fields}


class Kube:
    def __init__(self, connection: ApiConnection | None = None) -> None:
        self.connection = connection or ApiConnection.of_pod()

    async def close(self) -> None:
        await self.connection.close()

    async def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
        headers: Mapping[str, str] = _JSON,
    ) -> Manifest:
        async with self.connection.open(method, path, query or {}, body, headers, _REQUEST_SECONDS) as response:
            found: Manifest = await response.json()
        return found

    async def get(self, kind: str, namespace: str, name: str) -> Manifest | None:
        try:
            return await self._request("GET", path_to(kind, namespace, name))
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def version_of(self, kind: str, namespace: str, name: str) -> str | None:
        """Returns an object's `resourceVersion`, or None if there is no such object. Its content is not fetched."""
        try:
            found = await self._request("GET", path_to(kind, namespace, name), headers=_ONLY_METADATA)
        except KubeError as error:
            if error.status == 404:
                return None
            raise
        return str(found["metadata"]["resourceVersion"])

    async def find(self, kind: str, namespace: str, selector: str = "") -> list[Manifest]:
        """Lists the objects of a kind that match the label selector.

        The objects lack `managedFields`, which make up half of an object's size. An update that leaves them out keeps
        them.
        """
        return [item async for item in self.each(kind, namespace, selector)]

    async def each(self, kind: str, namespace: str, selector: str = "") -> AsyncIterator[Manifest]:
        """Yields the same objects as `find`, but holds only one page in memory at a time."""
        async for items, _ in self.pages(kind, namespace, {"labelSelector": selector}):
            for item in items:
                yield item

    async def pages(
        self, kind: str, namespace: str, selectors: Mapping[str, str]
    ) -> AsyncIterator[tuple[list[Manifest], str]]:
        """Yields each page of a list, with the list's `resourceVersion`."""
        query = {**selectors, "limit": str(_PAGE)}
        while True:
            page = await self._request("GET", path_to(kind, namespace), query)
            yield [_listed(kind, item) for item in page["items"]], page["metadata"]["resourceVersion"]
            if not (next_page := page["metadata"].get("continue")):
                return
            query["continue"] = next_page

    async def create(self, new: Manifest, *, dry: bool = False) -> Manifest:
        path = path_to(new["kind"], new["metadata"].get("namespace", ""))
        return await self._request("POST", path, _DRY if dry else None, new)

    async def merge(self, current: Manifest, patch: Manifest) -> Manifest:
        return await self._request("PATCH", _path_of(current), None, patch, _MERGE_PATCH)

    async def replace(self, changed: Manifest, *, dry: bool = False) -> Manifest:
        """Replaces an object. The API server refuses if the object has changed since it was read."""
        return await self._request("PUT", _path_of(changed), _DRY if dry else None, changed)

    async def user_of(self, token: str, audience: str) -> Manifest | None:
        """Returns the `UserInfo` of a token that is valid for the audience."""
        review = manifest("TokenReview", {}, spec={"token": token, "audiences": [audience]})
        status = (await self.create(review))["status"] if token else {}
        return status["user"] if status.get("authenticated") and audience in status.get("audiences", []) else None

    async def allows(self, user: Manifest, attributes: Mapping[str, str]) -> bool:
        """Returns whether the cluster allows the action that `attributes` describes to the user, a `UserInfo`.

        The authorizers of GKE and AKS find a user's cloud roles by `extra`, and OpenShift's finds a token's scopes.
        """
        spec = {name: user.get(name) for name in ("groups", "uid", "extra")}
        spec |= {"user": user["username"], "resourceAttributes": attributes}
        return bool((await self.create(manifest("SubjectAccessReview", {}, spec=spec)))["status"]["allowed"])

    async def write_status(self, current: Manifest, status: Manifest) -> Manifest:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": current["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        return await self._request("PATCH", f"{_path_of(current)}/status", None, patch, _JSON_PATCH)

    async def delete(self, current: Manifest) -> bool:
        """Deletes an object, and returns False if it was already gone."""
        options = {"preconditions": {"uid": current["metadata"]["uid"]}, "propagationPolicy": "Background"}
        try:
            await self._request("DELETE", _path_of(current), body=options)
        except KubeError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True

    async def watch(
        self, kind: str, namespace: str, options: Mapping[str, str], seconds: int = _WATCH_SECONDS
    ) -> AsyncIterator[tuple[str, Manifest]]:
        """Yields the type and the object of each event, until the API server ends the watch after `seconds`.

        A watch that lasts much longer has gone silent, and raises `KubeError`. So does one that the server aborts, with
        status 410 if it no longer has the `resourceVersion` in `options`.
        """
        query = {**options, "watch": "true", "timeoutSeconds": str(seconds)}
        async with self.connection.open("GET", path_to(kind, namespace), query, None, {}, seconds * 7 / 6) as response:
            # The library's own reader of lines refuses long ones, and an event may have megabytes.
            unfinished = bytearray()
            async for piece in response.content.iter_any():
                unfinished += piece
                if b"\n" not in piece:
                    continue
                *lines, unfinished = unfinished.split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":
                        raise KubeError(event["object"].get("code", 500), event["object"].get("message", ""))
                    yield event["type"], _listed(kind, event["object"])


def _listed(kind: str, item: Manifest) -> Manifest:
    item["metadata"].pop("managedFields", None)
    return {"apiVersion": _APIS[kind][0], "kind": kind, **item}


def age_seconds(found: Manifest) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(found["metadata"]["creationTimestamp"])).total_seconds()


def path_to(kind: str, namespace: str, name: str = "") -> str:
    api, plural = _APIS[kind]
    parts = [
        "api" if api == "v1" else "apis",
        api,
        namespace and f"namespaces/{namespace}",
        plural,
        quote(name, safe=":"),
    ]
    return "/" + "/".join(filter(None, parts))


def _path_of(found: Manifest) -> str:
    return path_to(found["kind"], found["metadata"].get("namespace", ""), found["metadata"]["name"])
