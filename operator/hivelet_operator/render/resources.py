"""Chooses a container's requests and limits, within what its namespace allows. These are pure functions."""

import math
from collections.abc import Iterable, Mapping

from hivelet.k8s.kube import Manifest
from hivelet.k8s.quantities import parse_quantity
from hivelet.resources.spec.common import Resources
from hivelet_operator.settings import PlatformSettings, ResourceBounds

_REQUESTS = {"cpu": "10m", "memory": "64Mi", "ephemeral-storage": "16Mi"}
_CPU_LIMIT = "500m"
"""The limit of a worker in a namespace that insists on one, and has no default."""


def _highest(*sizes: str | None) -> str:
    return max(filter(None, sizes), key=parse_quantity)


def _lowest(*sizes: str | None) -> str:
    return min(filter(None, sizes), key=parse_quantity)


def bounds_of(limit_ranges: Iterable[Manifest], quotas: Iterable[Manifest]) -> ResourceBounds:
    """Returns the strictest of a namespace's bounds. Each pod has one container, so a pod's bounds are its bounds."""
    items = [item for each in limit_ranges for item in each["spec"].get("limits") or []]
    items = [item for item in items if item["type"] in ("Container", "Pod")]

    def strictest(field: str) -> dict[str, str]:
        choose = _highest if field == "min" else _lowest
        names = {name for item in items for name in item.get(field, {})}
        return {name: choose(*(item.get(field, {}).get(name) for item in items)) for name in sorted(names)}

    most, ratio = strictest("max"), strictest("maxLimitRequestRatio")
    counted = [name for each in quotas for name in each.get("spec", {}).get("hard", {}) if name.startswith("limits.")]
    needed = {*most, *ratio, *(name.removeprefix("limits.") for name in counted)}
    return ResourceBounds(
        min=strictest("min"), max=most, ratio=ratio, defaultLimits=strictest("default"), needsLimit=sorted(needed)
    )


def _least_request(name: str, limit: str, ratio: str | None) -> str | None:
    if ratio is None:
        return None
    share = parse_quantity(limit) / parse_quantity(ratio)
    return f"{math.ceil(share * 1000)}m" if name == "cpu" else str(math.ceil(share))


def container_resources(
    given: Resources | None, default_limits: Mapping[str, str], platform: PlatformSettings
) -> Manifest:
    """Returns the manifest's own requests and limits, unchanged, and defaults that agree with them and the bounds."""
    given, chart, bounds = given or Resources(), platform.worker_resources, platform.bounds
    needed = {"cpu": bounds.default_limits.get("cpu", _CPU_LIMIT)} if "cpu" in bounds.needs_limit else {}
    requests = {name: size for name, size in _REQUESTS.items() if name in ("cpu", *default_limits)} | chart.requests
    limits = {
        name: _highest(
            _lowest(_highest(size, requests.get(name)), bounds.max.get(name)),
            bounds.min.get(name),
            given.requests.get(name),
        )
        for name, size in {**needed, **default_limits, **chart.limits}.items()
    } | given.limits
    for name, size in requests.items():
        limit = limits.get(name)
        least = _least_request(name, limit, bounds.ratio.get(name)) if limit else None
        requests[name] = _lowest(_highest(size, bounds.min.get(name), least), limit)
    return {"requests": requests | given.requests, "limits": limits}
