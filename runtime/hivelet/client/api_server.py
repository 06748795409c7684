"""Sends requests to the API server with the credentials of a kubeconfig, as kubectl does."""

import math
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import urllib3

from hivelet.client.options import ConnectionOptions
from hivelet.client.remote import Send, pooled_sender, rewinding
from hivelet.errors import HiveletError, Reason
from hivelet.resources.base import LABEL


def check_names(options: ConnectionOptions) -> None:
    for name in (options.namespace, options.platform_namespace):
        if name is not None and not re.fullmatch(LABEL, name):
            raise HiveletError(Reason.INVALID_INPUT, f"`{name}` is not the name of a namespace.")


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
    extra = user.get("as-user-extra", {})
    headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for key in extra for value in extra[key]]
    send = pooled_sender(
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
    check_names(options)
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
        used, rewind = current, rewinding(body)
        if time.time() >= used.expires:
            used = renewed(used)
        reply = used.send(method, path, headers, body, stream=stream)
        # A 401 with `WWW-Authenticate` comes from the gateway behind the API server, so new credentials would not help.
        if reply.status == 401 and "WWW-Authenticate" not in reply.headers and rewind():
            reply.drain_conn()
            reply = renewed(used).send(method, path, headers, body, stream=stream)
        return reply

    return send, options.namespace or current.namespace
