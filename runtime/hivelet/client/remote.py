"""Connects to a gateway: either that of a running `hivelet dev`, or a cluster's through its API server."""

import hashlib
import logging
import math
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import IOBase
from pathlib import Path
from typing import Any, Protocol

import urllib3
from filelock import FileLock, Timeout

from hivelet.base.json.text import json_text
from hivelet.client.options import ConnectionOptions
from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import manifest, path_to
from hivelet.protocol.api import API_PATH, DEV_FILE, LOGIN_PATH, STATE, TOKEN_HEADER, DevServer, LoginClaim
from hivelet.resources.base import LABEL

log = logging.getLogger(__name__)
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_CONNECTIONS = 64
_SERVICE = "hivelet-gateway"
# The gateway's token lasts 15 minutes, and is renewed before it expires.
_SIGNED_IN_SECONDS = 720


class Send(Protocol):
    def __call__(
        self, method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        """Sends one request. A body that is bytes or a file is sent unchanged, and any other body is sent as JSON."""


def _rewinding(body: object) -> Callable[[], bool]:
    """Returns a function that rewinds the body so that it can be sent again, and returns whether that worked."""
    if not isinstance(body, IOBase):
        return lambda: True
    start = body.tell() if body.seekable() else None
    return lambda: start is not None and body.seek(start) == start


@dataclass
class Remote:
    """Sends the command line's requests to one namespace of a gateway, and renews its token when necessary."""

    namespace: str
    token: str
    send: Send
    flags: str = ""
    """The flags that another command needs to reach the same gateway."""
    sign_in: Callable[[], str] | None = None
    signed_in: float = field(default_factory=time.time)

    def _renew(self, sign_in: Callable[[], str]) -> None:
        self.token, self.signed_in = sign_in(), time.time()

    def call(
        self, method: str, path: str, body: object = None, *, stream: bool = False, **headers: str
    ) -> urllib3.BaseHTTPResponse:
        # The token is renewed early, because a refusal in the middle of an upload may look like a broken connection.
        if self.sign_in and time.time() - self.signed_in > _SIGNED_IN_SECONDS:
            self._renew(self.sign_in)
        rewind = _rewinding(body)
        reply = self.send(method, path, {**headers, TOKEN_HEADER: self.token}, body, stream=stream)
        if reply.status == 401 and self.sign_in and rewind():
            reply.drain_conn()
            self._renew(self.sign_in)
            reply = self.send(method, path, {**headers, TOKEN_HEADER: self.token}, body, stream=stream)
        return reply

    def request(self, method: str, path: str, body: object = None, area: str = API_PATH) -> Any:
        return read(self.call(method, f"{area}/{self.namespace}{path}", body))

    def chunks(self, path: str, area: str) -> Iterator[bytes]:
        reply = self.call("GET", f"{area}/{self.namespace}{path}", stream=True)
        if reply.status >= 300:
            read(reply)
        try:
            yield from reply.stream()
        except urllib3.exceptions.HTTPError as error:
            raise HiveletError(Reason.UNAVAILABLE, f"The download broke off: {error}. Try again.") from None


def read(reply: urllib3.BaseHTTPResponse) -> Any:
    """Returns the JSON body of a successful reply. Raises a `HiveletError` for any other reply."""
    found = reply.json() if reply.headers.get("Content-Type", "").startswith("application/json") else {}
    if reply.status < 300:
        return found
    reason = {401: Reason.DENIED, 403: Reason.DENIED, 404: Reason.NOT_FOUND}
    reason |= dict.fromkeys((400, 409, 413, 422), Reason.INVALID_INPUT)
    message = found.get("message") or f"The gateway answered with status {reply.status}."
    raise HiveletError(reason.get(reply.status, Reason.UNAVAILABLE), message)


def _sender(pool: urllib3.PoolManager, base: str, fix: str, own: Sequence[tuple[str, str]] = ()) -> Send:
    def send(
        method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        # The API server reads an apply as YAML, which has no escaped pair of surrogates for an emoji.
        content: Any = body if isinstance(body, bytes | IOBase | None) else json_text(body).encode()
        both = urllib3.HTTPHeaderDict([*own, *{"Content-Type": "application/json", **headers}.items()])
        log.debug("%s %s%s", method, base, path)
        try:
            return pool.request(
                method,
                base + path,
                body=content,
                headers=both,
                timeout=_TIMEOUT,
                retries=False,
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error.__cause__, "strerror", None) or error
            raise HiveletError(Reason.UNAVAILABLE, f"{base} does not answer: {cause}. {fix}") from None

    return send


def sender_to(url: str, fix: str) -> Send:
    """Returns a function that sends requests straight to a gateway. `fix` is the advice for when it does not answer."""
    return _sender(urllib3.PoolManager(maxsize=_CONNECTIONS), url, fix)


def _prefixed(inner: Send, prefix: str) -> Send:
    def send(
        method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        return inner(method, prefix + path, headers, body, stream=stream)

    return send


def is_held(state: Path) -> bool:
    """Returns whether a `hivelet dev` is running with this state folder. It holds the folder's lock until it exits."""
    try:
        FileLock(state / "lock").acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False


def dev_state() -> Path | None:
    """Returns the nearest state folder of `hivelet dev`, searching upwards. One that is in use is preferred."""
    found = [state for folder in (Path.cwd(), *Path.cwd().parents) if ((state := folder / STATE) / "prefix").is_file()]
    return next(filter(is_held, found), found[0] if found else None)


def running_dev() -> DevServer | None:
    if (state := dev_state()) and (state / DEV_FILE).is_file() and is_held(state):
        return DevServer.model_validate_json((state / DEV_FILE).read_bytes())
    return None


def _entry(kubeconfig: Mapping[str, Any], kind: str, name: str | None) -> Mapping[str, Any]:
    entries = (getattr(each, "value", each) for each in kubeconfig.get(f"{kind}s") or [])
    return next((each.get(kind) or {} for each in entries if each["name"] == name), {})


@dataclass(frozen=True)
class _Kubeconfig:
    """Holds the result of loading a kubeconfig once, which includes one run of its exec plugin."""

    send: Send
    namespace: str
    expires: float


def _load(options: ConnectionOptions) -> _Kubeconfig:
    from kubernetes import client, config

    file = str(options.kubeconfig) if options.kubeconfig else config.KUBE_CONFIG_DEFAULT_LOCATION
    settings: Any = client.Configuration()
    try:
        loaded = config.kube_config.KubeConfigMerger(file).config
        if loaded is None:
            raise config.ConfigException("No kubeconfig was found")
        loader = config.kube_config.KubeConfigLoader(loaded, options.context, config_base_path=None)
        loader.load_and_set(settings)
    except Exception as error:
        # A parser's message may quote a credential.
        cause = str(error) if isinstance(error, config.ConfigException) else "It does not parse."
        message = f"There is no cluster to talk to. {cause.rstrip('.')}. Pass `--kubeconfig` or `--context`."
        raise HiveletError(Reason.INVALID_INPUT, message) from None
    context = _entry(loaded.value, "context", options.context or loaded.value["current-context"])
    user = _entry(loaded.value, "user", context.get("user"))
    # The library's own renewal cannot handle client certificates, and it runs the plugin for every request when the
    # credentials are about to expire.
    settings.refresh_api_key_hook = None
    api: Any = client.ApiClient(settings)
    headers = [(each["key"], each["value"]) for each in settings.auth_settings().values()]
    # The library ignores the impersonation settings, and would then act with more rights than kubectl does.
    headers += [(f"Impersonate-{name}", user[key]) for key, name in (("as", "User"), ("as-uid", "Uid")) if key in user]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    send = _sender(
        api.rest_client.pool_manager, settings.host.rstrip("/"), "Check that `kubectl get nodes` works.", headers
    )
    expiry = getattr(loader, "expiry", None)
    return _Kubeconfig(send, context.get("namespace") or "default", expiry.timestamp() if expiry else math.inf)


def _with_pinned_context(options: ConnectionOptions) -> ConnectionOptions:
    """Pins the current context, so that a long command keeps its cluster even if the user switches contexts."""
    from kubernetes import config

    with suppress(Exception):
        file = str(options.kubeconfig) if options.kubeconfig else None
        return replace(options, context=options.context or config.list_kube_config_contexts(file)[1]["name"])
    return options


def api_server(options: ConnectionOptions) -> tuple[Send, str]:
    """Returns a function that sends requests to the API server, and the namespace to use.

    Like kubectl, the function gets new credentials when they expire or are refused.
    """
    _check_names(options)
    options, lock = _with_pinned_context(options), threading.Lock()
    current = _load(options)

    def renewed(stale: _Kubeconfig) -> _Kubeconfig:
        nonlocal current
        with lock:
            if current is stale:
                current = _load(options)
            return current

    def send(
        method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        used, rewind = current, _rewinding(body)
        if time.time() >= used.expires:
            used = renewed(used)
        reply = used.send(method, path, headers, body, stream=stream)
        # A 401 with `WWW-Authenticate` comes from the gateway behind the API server, so new credentials would not help.
        if reply.status == 401 and "WWW-Authenticate" not in reply.headers and rewind():
            reply.drain_conn()
            reply = renewed(used).send(method, path, headers, body, stream=stream)
        return reply

    return send, options.namespace or current.namespace


def _cluster(options: ConnectionOptions) -> Remote:
    """Signs in to a cluster's gateway.

    The user's credentials go only to the API server, which vouches for the user by storing a Login.
    """
    api, namespace = api_server(options)
    service = f"/api/v1/namespaces/{options.platform_namespace}/services"
    try:
        read(api("GET", f"{service}/{_SERVICE}", {}, None))
    except HiveletError as error:
        if error.reason == Reason.UNAVAILABLE:
            raise
        fix = "Install the chart or, if it is installed elsewhere, pass `--platform-namespace`."
        if error.reason == Reason.DENIED:
            fix = f"Check your kubeconfig's credentials, and your permissions. {fix}"
        raise HiveletError(error.reason, f"Cannot find the gateway: {error.message.rstrip('.')}. {fix}") from None

    send = _prefixed(api, f"{service}/https:{_SERVICE}:8443/proxy")

    def create(kind: str, place: str, metadata: Mapping[str, str], **fields: object) -> Any:
        return read(api("POST", path_to(kind, place), {}, manifest(kind, metadata, **fields)))

    def sign_in() -> str:
        user, nonce = create("SelfSubjectReview", "", {})["status"]["userInfo"], secrets.token_hex(32)
        proof = hashlib.sha256(nonce.encode()).hexdigest()
        spec = {"user": user["username"], "groups": user.get("groups", []), "proof": proof}
        login = create("Login", options.platform_namespace, {"generateName": "login-"}, spec=spec)
        claim = LoginClaim(login=login["metadata"]["name"], nonce=nonce)
        return str(read(send("POST", LOGIN_PATH, {}, claim.model_dump()))["token"])

    return Remote(namespace, sign_in(), send, options.flags, sign_in)


def _check_names(options: ConnectionOptions) -> None:
    for name in (options.namespace, options.platform_namespace):
        if name is not None and not re.fullmatch(LABEL, name):
            raise HiveletError(Reason.INVALID_INPUT, f"`{name}` is not the name of a namespace.")


def connect(options: ConnectionOptions, *, cluster: bool = False) -> Remote:
    """Connects to a running `hivelet dev` if there is one and no cluster was asked for, or else to the cluster."""
    _check_names(options)
    if cluster or options.context or options.kubeconfig:
        return _cluster(options)
    if (dev := running_dev()) is None:
        try:
            return _cluster(options)
        except HiveletError as error:
            message = f"{error.message} No `hivelet dev` runs here either: `hivelet dev --detach` starts one."
            raise HiveletError(error.reason, message) from None
    namespace = options.namespace or (next(iter(dev.served)) if len(dev.served) == 1 else "default")
    return Remote(namespace, dev.token, sender_to(dev.url, "See `hivelet dev --status`."), options.flags)
