"""Submits a Run once, and mirrors it back until it ends."""

import json
from dataclasses import dataclass

from pydantic import ValidationError

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.guardian.grants import Origin
from hivelet.kube import Kube, Manifest
from hivelet.link.control import MEASURE_PREFIX, RUN_PREFIX, RunReport, RunRequest
from hivelet.resources.base import GROUP
from hivelet.resources.catalog import Catalog
from hivelet.resources.run import Run
from hivelet.values import as_text
from hivelet_operator import status
from hivelet_operator.gateway import Gateway
from hivelet_operator.namespaces import config_map
from hivelet_operator.status import Verdict

CALLER = f"{GROUP}/caller"
"""The annotation in which the guardian names a Run's author."""
_MIRROR_SECONDS = 1.0
_RESULT_BYTES = 32 * 1024
_PREVIEW_CHARACTERS = 4_000
_LISTED = 100
_PASSING = (Reason.UNAVAILABLE, Reason.NOT_FOUND, Reason.RATE_LIMITED, "Pending", "ConfigMapMissing")


def task_id(found: Manifest) -> str:
    return f"{RUN_PREFIX}{found['metadata']['uid']}"


def _measuring(found: Manifest) -> str:
    return str(found.get("status", {}).get("measurement", {}).get("taskId"))


def has_ended(found: Manifest) -> bool:
    return status.condition(found, "Succeeded").get("status") in ("True", "False")


def mirror(report: RunReport) -> tuple[Verdict, Manifest]:
    """Bounded, because all of it goes into etcd."""
    large = len(json.dumps(report.result)) > _RESULT_BYTES
    files = list(report.files.items())
    fields = {
        "taskId": report.id,
        "result": as_text(report.result)[:_PREVIEW_CHARACTERS] if large else report.result,
        "truncated": large or len(files) > _LISTED or len(report.tasks) > _LISTED or None,
        "artifacts": [{"name": name, "size": file.size, "sha256": file.digest} for name, file in files[:_LISTED]]
        or None,
        "tasks": [task.plain() for task in report.tasks[:_LISTED]],
        "usage": report.usage.plain(),
    }
    if report.error:
        verdict = Verdict("False", report.error.reason, report.error.message)
    elif report.state == "completed":
        verdict = Verdict("True", "Completed", "")
    elif report.questions:
        verdict = Verdict("Unknown", "InputRequired", f"Question {report.questions[0]} waits. See `hivelet approvals`.")
    else:
        verdict = Verdict("Unknown", "Running", "")
    return verdict, {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Runs:
    kube: Kube
    gateway: Gateway

    async def reconcile(self, key: tuple[str, str]) -> float | None:
        found = await self.kube.get("Run", *key)
        tenant = await self.kube.get("Namespace", "", key[0])
        if found is None or tenant is None or has_ended(found) or "deletionTimestamp" in found["metadata"]:
            return None
        verdict, fields = await self._advance(found, tenant["metadata"]["uid"])
        await status.write(self.kube, found, {"Succeeded": verdict}, fields)
        return _MIRROR_SECONDS if verdict.status == "Unknown" else None

    async def _advance(self, found: Manifest, tenant: str) -> tuple[Verdict, Manifest]:
        namespace, id = found["metadata"]["namespace"], task_id(found)
        try:
            return mirror(await self.gateway.report(namespace, tenant, id))
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
        if found.get("status", {}).get("taskId") == id:
            message = "The gateway no longer has this run: it expired, or Redis lost its data. Create another Run."
            return Verdict("False", "Expired", message), found["status"]
        try:
            await self._submit(Run.model_validate(found), id)
        except ValidationError as error:
            return Verdict.invalid(error), {}
        except HiveletError as error:
            return Verdict("Unknown" if error.reason in _PASSING else "False", error.reason, error.message), {}
        return mirror(await self.gateway.report(namespace, tenant, id))

    async def _submit(self, run: Run, id: str) -> None:
        spec = run.spec
        for finding in findings(run, Catalog(namespace=run.namespace, tenant="")):
            if not finding.is_absence:
                raise HiveletError(finding.reason, finding.message)
        kind = "Swarm" if spec.swarm else "Agent"
        status.require_ready(await self.kube.get(kind, run.namespace, spec.target), kind, spec.target)
        contents = [await config_map(self.kube, run.namespace, source.config_map) for source in spec.files]
        if CALLER not in run.metadata.annotations:
            raise HiveletError(Reason.DENIED, "The guardian did not see this Run being created. Create another.")
        caller = Origin.model_validate_json(run.metadata.annotations[CALLER])
        await self.gateway.submit(
            run.namespace, id, RunRequest(spec=spec, caller=caller, files=spec.merge_files(contents))
        )

    async def cancel_deleted(self, namespace: str) -> None:
        """No finalizer holds a Run or a profile back, so this compares what runs with what exists."""
        try:
            running = await self.gateway.unfinished(namespace)
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
            return
        for kind, prefix, id_of in (("Run", RUN_PREFIX, task_id), ("CapabilityProfile", MEASURE_PREFIX, _measuring)):
            own = {id for id in running if id.startswith(prefix)}
            # In this order: a run that was submitted before the first list is sure to be in the second.
            existing = await self.kube.find(kind, namespace) if own else []
            for id in own - {id_of(each) for each in existing if "deletionTimestamp" not in each["metadata"]}:
                await self.gateway.cancel(namespace, id)
