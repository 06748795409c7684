"""Connects to a gateway: that of a running `hivelet dev`, one at a URL, or a cluster's through its API server."""

import hashlib
import os
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.request import getproxies, proxy_bypass

import urllib3

from hivelet.client.api_server import api_server, check_names
from hivelet.client.dev import running_dev
from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import Remote, Send, read, sender_through, sender_to
from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import manifest, path_to
from hivelet.protocol.api import LOGIN_PATH, LoginClaim
from hivelet.protocol.credentials.api_keys import place_of
from hivelet.resources.base import URL

_SERVICE = "hivelet-gateway"


def _prefixed(inner: Send, prefix: str) -> Send:
    def send(
        method: str, path: str, headers: Mapping[str, str], body: object, *, stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        return inner(method, prefix + path, headers, body, stream=stream)

    return send


def _at_url(options: ConnectionOptions, url: str) -> Remote:
    if not re.fullmatch(URL, url) or "?" in url or "#" in url:
        message = "Write `--url` like `https://hivelet.example.com`, with no user, password or query in it."
        raise HiveletError(Reason.INVALID_INPUT, message)
    if not re.fullmatch("[!-~]+", token := os.environ.get("HIVELET_TOKEN", "").strip()):
        message = "`--url` needs a token in HIVELET_TOKEN, such as a key from `hivelet keys create`."
        stray = " Its value has a space or another character that no token has." if token else ""
        raise HiveletError(Reason.INVALID_INPUT, message + stray)
    scheme, _, rest = url.partition("://")
    proxy = None if proxy_bypass(rest.partition("/")[0]) else getproxies().get(scheme)
    base, fix = url.rstrip("/"), "Check `--url`. For a private CA, name its file in SSL_CERT_FILE."
    send = sender_through(proxy, base, fix) if proxy else sender_to(base, fix)
    # A mistyped address is not given the token.
    reply = send("GET", "/healthz", {}, None)
    if reply.data != b"ok":
        moved = f" It redirects to {to.partition('?')[0]}." if (to := reply.headers.get("Location")) else ""
        message = f"No Hivelet gateway answers at {url} (status {reply.status}).{moved} Check `--url`."
        raise HiveletError(Reason.UNAVAILABLE, message)
    return Remote(options.namespace or (place_of(token) or ["default"])[0], token, send, options.flags)


def _redeem(send: Send, claim: LoginClaim, platform: str) -> str:
    """Exchanges a Login for a token. It is the first request that the API server must pass on to the gateway."""
    try:
        reply = send("POST", LOGIN_PATH, {}, claim.model_dump())
    except HiveletError:
        cause = "The request got no answer"
    else:
        # Only the API server's own errors have a `kind`.
        if reply.status < 500 or b'"kind"' not in reply.data:
            return str(read(reply)["token"])
        cause = reply.json().get("message", "")
    if "no endpoints available" in cause:
        raise HiveletError(Reason.UNAVAILABLE, f"No gateway is ready. See `kubectl get pods --namespace {platform}`.")
    message = (
        f"The API server cannot reach port 8443 of the gateway's pods ({cause}). Allow that port in the firewall "
        "between the control plane and the nodes, or use `--url`, which does not need it."
    )
    raise HiveletError(Reason.UNAVAILABLE, message)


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
        spec |= {key: user[key] for key in ("uid", "extra") if key in user}
        login = create("Login", options.platform_namespace, {"generateName": "login-"}, spec=spec)
        claim = LoginClaim(login=login["metadata"]["name"], nonce=nonce)
        return _redeem(send, claim, options.platform_namespace)

    return Remote(namespace, sign_in(), send, options.flags, sign_in)


def connect(options: ConnectionOptions, *, cluster: bool = False) -> Remote:
    """Connects to a running `hivelet dev` if there is one and no cluster was asked for, or else to the cluster."""
    check_names(options)
    if options.url is not None:
        return _at_url(options, options.url)
    if cluster or options.context or options.kubeconfig:
        return _cluster(options)
    if (dev := running_dev()) is None:
        try:
            return _cluster(options)
        except HiveletError as error:
            message = f"{error.message} No `hivelet dev` runs here either: `hivelet dev --detach` starts one."
            raise HiveletError(error.reason, message) from None
    namespace = options.namespace or (next(iter(dev.served)) if len(dev.served) == 1 else "default")
    return Remote(namespace, dev.token, sender_to(dev.url, "See `hivelet dev --status`."), options.flags, dev=dev)
