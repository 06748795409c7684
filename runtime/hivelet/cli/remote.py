"""The way to a gateway: a running `hivelet dev`, or a cluster through its API server."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from filelock import FileLock, Timeout

from hivelet.errors import HiveletError, Reason
from hivelet.kube import manifest, path_to
from hivelet.link.commands import DEV_FILE, LOGIN, PATH, STATE, TOKEN_HEADER, Claim, Dev
from hivelet.resources.base import LABEL

_SECONDS = 60
_SERVICE = "hivelet-gateway"
Send = Callable[[str, str, Mapping[str, str], object], urllib3.BaseHTTPResponse]
"""Takes a method, a path, headers and a body."""


@dataclass(frozen=True)
class Where:
    namespace: str | None
    context: str | None
    kubeconfig: Path | None
    platform: str


@dataclass(frozen=True)
class Remote:
    namespace: str
    token: str
    send: Send

    def request(self, method: str, path: str, body: object = None, area: str = PATH) -> Any:
        return _read(self.send(method, f"{area}/{self.namespace}{path}", {TOKEN_HEADER: self.token}, body))

    def text(self, path: str, area: str) -> str:
        reply = self.send("GET", f"{area}/{self.namespace}{path}", {TOKEN_HEADER: self.token}, None)
        _read(reply)
        return reply.data.decode()


def _read(reply: urllib3.BaseHTTPResponse) -> Any:
    found = reply.json() if reply.headers.get("Content-Type", "").startswith("application/json") else {}
    if reply.status < 300:
        return found
    reason = {401: Reason.DENIED, 403: Reason.DENIED, 404: Reason.NOT_FOUND}
    reason |= dict.fromkeys((400, 413, 422), Reason.INVALID_INPUT)
    message = found.get("message") or f"The gateway answered with status {reply.status}."
    raise HiveletError(reason.get(reply.status, Reason.UNAVAILABLE), message)


def _sender(pool: urllib3.PoolManager, base: str, own: Sequence[tuple[str, str]] = ()) -> Send:
    def send(method: str, path: str, headers: Mapping[str, str], body: object) -> urllib3.BaseHTTPResponse:
        content = None if body is None else json.dumps(body)
        both = urllib3.HTTPHeaderDict([*own, *headers.items()])
        try:
            return pool.request(method, base + path, body=content, headers=both, timeout=_SECONDS, retries=False)
        except urllib3.exceptions.HTTPError as error:
            raise HiveletError(Reason.UNAVAILABLE, f"{base} does not answer: {error}") from None

    return send


def running_dev() -> Dev | None:
    """The nearest one, from this folder up. A `dev` holds its lock for as long as it lives."""
    for state in (folder / STATE for folder in (Path.cwd(), *Path.cwd().parents)):
        if (state / DEV_FILE).is_file():
            try:
                FileLock(state / "lock").acquire(blocking=False).lock.release()
            except Timeout:
                return Dev.model_validate_json((state / DEV_FILE).read_bytes())
    return None


def _entry(kubeconfig: Mapping[str, Any], kind: str, name: str | None) -> Mapping[str, Any]:
    entries = (getattr(each, "value", each) for each in kubeconfig.get(f"{kind}s") or [])
    return next((each.get(kind) or {} for each in entries if each["name"] == name), {})


def _kubeconfig(where: Where) -> tuple[Send, str]:
    """The API server, and the namespace."""
    from kubernetes import client, config

    file = str(where.kubeconfig) if where.kubeconfig else None
    settings: Any = client.Configuration()
    try:
        config.load_kube_config(file, where.context, settings, persist_config=False)
        loaded = config.kube_config.KubeConfigMerger(file or config.KUBE_CONFIG_DEFAULT_LOCATION).config.value
    except Exception as error:
        # A parser's message may quote a credential.
        cause = str(error) if isinstance(error, config.ConfigException) else "It does not parse."
        message = f"No `hivelet dev` runs here, and there is no usable kubeconfig. {cause}"
        raise HiveletError(Reason.INVALID_INPUT, message) from None
    context = _entry(loaded, "context", where.context or loaded["current-context"])
    user = _entry(loaded, "user", context.get("user"))
    api: Any = client.ApiClient(settings)
    headers = [(each["key"], each["value"]) for each in settings.auth_settings().values()]
    # The library passes over these, and would act with more rights than kubectl does.
    headers += [(f"Impersonate-{name}", user[key]) for key, name in (("as", "User"), ("as-uid", "Uid")) if key in user]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    headers.append(("Content-Type", "application/json"))
    send = _sender(api.rest_client.pool_manager, settings.host.rstrip("/"), headers)
    return send, where.namespace or context.get("namespace") or "default"


def _cluster(where: Where) -> Remote:
    """The user's credentials go to the API server alone. It vouches for the user by storing a Login."""
    api, namespace = _kubeconfig(where)
    service = f"/api/v1/namespaces/{where.platform}/services"
    try:
        port = _read(api("GET", f"{service}/{_SERVICE}", {}, None))["spec"]["ports"][0]
    except HiveletError as error:
        fix = "If Hivelet is installed elsewhere, pass `--platform-namespace`."
        raise HiveletError(error.reason, f"Cannot find the gateway: {error.message.rstrip('.')}. {fix}") from None

    def send(method: str, path: str, headers: Mapping[str, str], body: object) -> urllib3.BaseHTTPResponse:
        return api(method, f"{service}/{port['name']}:{_SERVICE}:{port['port']}/proxy{path}", headers, body)

    def create(kind: str, place: str, metadata: Mapping[str, str], **fields: object) -> Any:
        return _read(api("POST", path_to(kind, place), {}, manifest(kind, metadata, **fields)))

    user, nonce = create("SelfSubjectReview", "", {})["status"]["userInfo"], secrets.token_hex(32)
    proof = hashlib.sha256(nonce.encode()).hexdigest()
    spec = {"user": user["username"], "groups": user.get("groups", []), "proof": proof}
    login = create("Login", where.platform, {"generateName": "login-"}, spec=spec)
    claim = Claim(login=login["metadata"]["name"], nonce=nonce)
    return Remote(namespace, _read(send("POST", LOGIN, {}, claim.model_dump()))["token"], send)


def connect(where: Where, *, cluster: bool = False) -> Remote:
    for name in (where.namespace, where.platform):
        if name is not None and not re.fullmatch(LABEL, name):
            raise HiveletError(Reason.INVALID_INPUT, f"`{name}` is not the name of a namespace.")
    dev = None if cluster or where.context or where.kubeconfig else running_dev()
    if dev is None:
        return _cluster(where)
    namespace = where.namespace or (dev.namespaces[0] if len(dev.namespaces) == 1 else "default")
    return Remote(namespace, dev.token, _sender(urllib3.PoolManager(), dev.url))
