"""Conditions, and the Events that mark their changes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import ValidationError

from hivelet.errors import HiveletError, Reason
from hivelet.kube import Kube, KubeError, Manifest, manifest
from hivelet.resources.base import Condition
from hivelet.resources.manifests import explain

_ROUTINE = ("Progressing", "Pending", "Running")


@dataclass(frozen=True)
class Verdict:
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str

    @classmethod
    def invalid(cls, error: ValidationError) -> Self:
        location, fix = explain(error.errors()[0])
        return cls("False", "Invalid", f"{'.'.join(map(str, location))}: {fix}")


def condition(found: Manifest, kind: str) -> Manifest:
    conditions: list[Manifest] = found.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def require_ready(found: Manifest | None, kind: str, name: str) -> None:
    """A grant is fixed at the start, so a run that was applied along with its swarm waits for all of that."""
    if found is None:
        raise HiveletError(Reason.NOT_FOUND, f"There is no {kind} `{name}` yet. Create it.")
    ready = condition(found, "Ready")
    if ready.get("status") != "True" or ready["observedGeneration"] != found["metadata"]["generation"]:
        raise HiveletError("Pending", f"Waiting for {kind} `{name}`. {ready.get('message', '')}".strip())


def summarize(found: Manifest, verdicts: Mapping[str, Verdict], now: str) -> Manifest:
    generation, conditions = found["metadata"]["generation"], []
    for kind, verdict in verdicts.items():
        before = condition(found, kind)
        current = Condition(
            type=kind,
            status=verdict.status,
            reason=str(verdict.reason),
            message=verdict.message,
            observedGeneration=generation,
            lastTransitionTime=before["lastTransitionTime"] if before.get("status") == verdict.status else now,
        )
        conditions.append(current.plain())
    return {"observedGeneration": generation, "conditions": conditions}


async def write(kube: Kube, found: Manifest, verdicts: Mapping[str, Verdict], fields: Manifest | None = None) -> None:
    """Writes only what changed. `verdicts` are by their condition's type."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {**(fields or {}), **summarize(found, verdicts, now)}
    if status == found.get("status"):
        return
    await kube.write_status(found, status)
    for kind, verdict in verdicts.items():
        if condition(found, kind).get("reason") != verdict.reason:
            # An Event is a courtesy, and the status holds the same.
            with suppress(KubeError):
                await kube.create(_event(found, verdict, now))


def _event(found: Manifest, verdict: Verdict, now: str) -> Manifest:
    metadata = found["metadata"]
    subject = {key: found[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("namespace", "name", "uid")
    }
    return manifest(
        "Event",
        {"generateName": f"{metadata['name'][:50].rstrip('.-')}-", "namespace": metadata["namespace"]},
        involvedObject=subject,
        type="Normal" if verdict.status == "True" or verdict.reason in _ROUTINE else "Warning",
        reason=verdict.reason,
        message=verdict.message[:1000],
        source={"component": "hivelet-operator"},
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
