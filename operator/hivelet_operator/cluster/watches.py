"""Sets up kopf's watches. They only report changes, and the reconcilers then read the API server."""

from collections.abc import Awaitable, Callable
from typing import Any

import kopf

from hivelet.k8s.kube import Manifest
from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.kinds.registry import KINDS
from hivelet_operator.render.children import MANAGED_SELECTOR

Changed = Callable[[str, str | None, Manifest], None]
"""A callback that takes the kind, the event's type (None for a listing) and the object."""
_WATCH_SECONDS = 30


def registry(changed: Changed, login: Callable[..., kopf.ConnectionInfo | None]) -> kopf.OperatorRegistry:
    found = kopf.OperatorRegistry()

    def handler_for(kind: str) -> Callable[..., Awaitable[None]]:
        async def handle(**arguments: Any) -> None:
            changed(kind, arguments["type"], arguments["event"]["object"])

        return handle

    kopf.on.login(registry=found)(login)
    # Only `on.event` is used, because kopf's other handlers copy the spec into an annotation or add a finalizer.
    for kind, model in KINDS.items():
        kopf.on.event(GROUP, VERSION, model.plural, id=kind, registry=found)(handler_for(kind))
    kopf.on.event("apps", "v1", "deployments", registry=found)(handler_for("Deployment"))
    return found


def settings(seconds: float = _WATCH_SECONDS) -> kopf.OperatorSettings:
    """Returns kopf's settings. The server ends each watch after `seconds`, so one that lasts much longer is dead."""
    found = kopf.OperatorSettings()
    found.posting.enabled = False
    # Scanning would need the right to list all namespaces and CRDs.
    found.scanning.disabled = True
    found.watching.label_selectors["apps", "v1", "deployments"] = MANAGED_SELECTOR
    found.watching.server_timeout, found.watching.client_timeout = seconds, seconds * 7 / 6
    found.networking.request_timeout, found.networking.connect_timeout = seconds, 5
    # After the last back-off, a watch starts afresh or the process exits.
    found.networking.error_backoffs = [0.5, 1, *[2] * 60]
    return found
