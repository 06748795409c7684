"""Calls the Kubernetes API with plain manifests. The client always authenticates as the pod that it runs in."""

import json
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any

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
_PAGE = 250
_REQUEST_SECONDS = 30
_WATCH_SECONDS = 60


def manifest(kind: str, metadata: Mapping[str, Any], **fields: Any) -> Manifest:
    return {"apiVersion": _APIS[kind][0], "kind": kind, "metadata": dict(metadata), **fields}


class KubeError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or 0 if the API server did not answer."""

    @property
    def is_outage(self) -> bool:
        return self.status in (0, 429) or self.status >= 500


class Kube:
    def __init__(self) -> None:
        # These imports are local because they cost 45 MB, and most importers of this module need only its types.
        import aiohttp
        from kubernetes.aio import client, config

        # The API server is never behind the proxy that a company's webhook or the chart names in the environment.
        configuration = client.Configuration(client_session_kwargs={"trust_env": False})
        config.load_incluster_config(configuration)
        self._client: Any = client.ApiClient(configuration)
        self._network_errors = (aiohttp.ClientError, TimeoutError)

    async def close(self) -> None:
        await self._client.close()

    async def _open(
        self, method: str, path: str, query: Mapping[str, str], body: object, content_type: str, seconds: int
    ) -> Any:
        request = await self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            auth_settings=["BearerToken"],
        )
        response = (await self._client.call_api(*request[:3], body, _request_timeout=seconds)).response
        if not response.ok:
            text = await response.text()
            message = json.loads(text).get("message", text) if response.content_type == "application/json" else text
            raise KubeError(response.status, message)
        return response

    async def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
    ) -> Manifest:
        try:
            response = await self._open(method, path, query or {}, body, content_type, _REQUEST_SECONDS)
            found: Manifest = await response.json()
        except self._network_errors as error:
            raise KubeError(0, f"The API server does not answer: {error!r}") from None
        return found

    async def get(self, kind: str, namespace: str, name: str) -> Manifest | None:
        try:
            return await self._request("GET", path_to(kind, namespace, name))
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def find(self, kind: str, namespace: str, selector: str = "") -> list[Manifest]:
        """Lists the objects of a kind that match the label selector.

        The objects lack `managedFields`, which make up half of an object's size. An update that leaves them out keeps
        them.
        """
        return [item async for item in self.each(kind, namespace, selector)]

    async def each(self, kind: str, namespace: str, selector: str = "") -> AsyncIterator[Manifest]:
        """Yields the same objects as `find`, but holds only one page in memory at a time."""
        query = {"labelSelector": selector, "limit": str(_PAGE)}
        while True:
            page = await self._request("GET", path_to(kind, namespace), query)
            for item in page["items"]:
                item["metadata"].pop("managedFields", None)
                yield {"apiVersion": _APIS[kind][0], "kind": kind, **item}
            if not (next_page := page["metadata"].get("continue")):
                return
            query["continue"] = next_page

    async def create(self, new: Manifest, *, dry: bool = False) -> Manifest:
        path = path_to(new["kind"], new["metadata"].get("namespace", ""))
        return await self._request("POST", path, _DRY if dry else None, new)

    async def merge(self, current: Manifest, patch: Manifest) -> Manifest:
        return await self._request("PATCH", _path_of(current), None, patch, "application/merge-patch+json")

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

    async def write_status(self, current: Manifest, status: Manifest) -> None:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": current["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        await self._request("PATCH", f"{_path_of(current)}/status", None, patch, "application/json-patch+json")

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

    async def changes(self, kind: str, namespace: str, selector: str) -> AsyncIterator[None]:
        """Watches for one minute. It yields once for each existing object, and then once for every change."""
        query = {"labelSelector": selector, "watch": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        try:
            seconds = _WATCH_SECONDS + _REQUEST_SECONDS
            async with await self._open(
                "GET", path_to(kind, namespace), query, None, "application/json", seconds
            ) as stream:
                async for _ in stream.content:
                    yield
        except self._network_errors as error:
            raise KubeError(0, f"The watch broke: {error!r}") from None


def age_seconds(found: Manifest) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(found["metadata"]["creationTimestamp"])).total_seconds()


def path_to(kind: str, namespace: str, name: str = "") -> str:
    api, plural = _APIS[kind]
    parts = ["api" if api == "v1" else "apis", api, namespace and f"namespaces/{namespace}", plural, name]
    return "/" + "/".join(filter(None, parts))


def _path_of(found: Manifest) -> str:
    return path_to(found["kind"], found["metadata"].get("namespace", ""), found["metadata"]["name"])
