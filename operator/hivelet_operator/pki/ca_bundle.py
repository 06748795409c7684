"""Maintains the CA certificates of the platform's Services. A replaced CA stays trusted for a while."""

import time
from collections.abc import Mapping

from hivelet.k8s.kube import Kube, manifest

_NAME = "hivelet-authorities"
# A pod keeps serving the old certificate until the kubelet has given it the new one.
_OVERLAP_SECONDS = 600


def updated(stored: Mapping[str, str], current: Mapping[str, str], now: float) -> dict[str, str]:
    """Returns the ConfigMap's new data.

    The key `SERVICE` holds a Service's current CA, and `SERVICE.TIME` holds a CA that was replaced at that time.
    """
    data = dict(current)
    for key, authority in stored.items():
        service, _, replaced = key.partition(".")
        if current.get(service, authority) != authority and now - int(replaced or now) < _OVERLAP_SECONDS:
            data[f"{service}.{int(replaced or now)}"] = authority
    return data


def bundle(data: Mapping[str, str], service: str) -> str:
    return "".join(f"{data[key].strip()}\n" for key in sorted(data) if key.partition(".")[0] == service)


async def reconcile(kube: Kube, namespace: str, current: Mapping[str, str]) -> dict[str, str]:
    """Stores the current CAs, and returns the bundle that the clients of each Service should trust."""
    found = await kube.get("ConfigMap", namespace, _NAME)
    data = updated(stored := found.get("data", {}) if found else {}, current, time.time())
    if found is None:
        await kube.create(manifest("ConfigMap", {"name": _NAME, "namespace": namespace}, data=data))
    elif data != stored:
        await kube.replace({**found, "data": data})
    return {service: bundle(data, service) for service in current}


async def authority_of(kube: Kube, namespace: str, service: str) -> str | None:
    """Returns the stored CA bundle of a Service, or None if it has none."""
    found = await kube.get("ConfigMap", namespace, _NAME)
    return bundle(found.get("data", {}) if found else {}, service) or None
