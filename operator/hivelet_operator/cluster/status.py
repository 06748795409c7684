"""Conditions, and the Events that mark their changes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import ValidationError

from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Kube, KubeError, Manifest, manifest
from hivelet.resources.base import Condition
from hivelet.resources.manifests import explain

_ROUTINE = ("Progressing", "Pending", "Running")
_STALLING = (
    *(Reason.INVALID_CODE, Reason.INVALID_INPUT, Reason.SUSPENDED, "Invalid", "NameTaken", "ChildRefused"),
    *("InvalidImageName", "ErrImageNeverPull", "OOMKilled"),
)


@dataclass(frozen=True)
class ConditionResult:
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str

    @classmethod
    def of(cls, error: HiveletError) -> Self:
        return cls("False", error.reason, error.message)

    @classmethod
    def invalid(cls, error: ValidationError) -> Self:
        location, fix = explain(error.errors()[0])
        return cls("False", "Invalid", f"{'.'.join(map(str, location))}: {fix}")


READY = ConditionResult("True", "Ready", "")


def condition(found: Manifest, kind: str) -> Manifest:
    conditions: list[Manifest] = (found.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind), {})


def is_ready(found: Manifest) -> bool:
    ready = condition(found, "Ready")
    return bool(ready.get("status") == "True" and ready["observedGeneration"] == found["metadata"]["generation"])


def require_ready(found: Manifest | None, kind: str, name: str) -> None:
    """A grant is fixed at the start, so a run that was applied along with its swarm waits for all of that."""
    if found is None:
        raise HiveletError(Reason.NOT_FOUND, f"There is no {kind} `{name}` yet. Create it.")
    if not is_ready(found):
        raise HiveletError(
            "Pending", f"Waiting for {kind} `{name}`. {condition(found, 'Ready').get('message', '')}".strip()
        )


def _for_kstatus(verdicts: Mapping[str, ConditionResult]) -> dict[str, ConditionResult]:
    """Flux and Helm wait while `Reconciling` is there, and give up on `Stalled`."""
    kind, main = next(iter(verdicts.items()))
    if main.status == "True":
        return {}
    stalled = main.status == "False" and (kind == "Succeeded" or main.reason in _STALLING)
    return {"Stalled" if stalled else "Reconciling": ConditionResult("True", main.reason, main.message)}


def summarize(found: Manifest, verdicts: Mapping[str, ConditionResult], now: str) -> Manifest:
    generation, conditions = found["metadata"]["generation"], []
    for kind, verdict in {**verdicts, **_for_kstatus(verdicts)}.items():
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


async def write(
    kube: Kube, found: Manifest, verdicts: Mapping[str, ConditionResult], fields: Manifest | None = None
) -> None:
    """Writes only what changed. `verdicts` are by their condition's type."""
    now = stamp(datetime.now(UTC))
    status = {**(fields or {}), **summarize(found, verdicts, now)}
    if status == found.get("status"):
        return
    await kube.write_status(found, status)
    for kind, verdict in verdicts.items():
        if condition(found, kind).get("reason") != verdict.reason:
            await announce(kube, found, verdict)


async def announce(kube: Kube, found: Manifest, verdict: ConditionResult) -> None:
    # An Event is a courtesy.
    with suppress(KubeError):
        await kube.create(_event(found, verdict, stamp(datetime.now(UTC))))


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _event(found: Manifest, verdict: ConditionResult, now: str) -> Manifest:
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
