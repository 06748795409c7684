"""Submits each Run to the gateway once, and copies the run's state into the Run's status until it ends."""

import json
from contextlib import suppress

from pydantic import ValidationError

from hivelet.base.values import Json, as_text, digest
from hivelet.base.yaml.scalars import INT64
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.guardian.grants import CallerInfo
from hivelet.k8s.kube import Manifest, age_seconds
from hivelet.protocol.operator import MEASURE_PREFIX, RUN_PREFIX, RunReport, RunRequest
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.run import RunResource
from hivelet_operator.cluster import status
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.run_metadata import CALLER, PARENT, RESTORED, has_ended
from hivelet_operator.cluster.status import ConditionResult
from hivelet_operator.controllers.references import CONFIG_MAP_MISSING, References

_SCHEDULED_START_SECONDS = 900
Key = tuple[str, str]
_MIRROR_SECONDS, _LONGEST_WAIT_SECONDS = 1.0, 5.0
_RESULT_BYTES = 32 * 1024
_PREVIEW_CHARACTERS = 4_000
_LISTED = 100
_TRANSIENT_REASONS = (
    *(Reason.UNAVAILABLE, Reason.NOT_FOUND, Reason.RATE_LIMITED, Reason.QUEUE_FULL, Reason.STORE_FULL),
    *("Pending", CONFIG_MAP_MISSING),
)


def _restored(found: Manifest) -> Manifest:
    restored: Manifest = json.loads(found["metadata"].get("annotations", {}).get(RESTORED, "{}"))
    return restored


def task_id(found: Manifest) -> str:
    return str(_restored(found).get("taskId") or f"{RUN_PREFIX}{found['metadata']['uid']}")


def _measurement_task_id(found: Manifest) -> str:
    return str(found.get("status", {}).get("measurement", {}).get("taskId"))


def _fits(result: Json) -> bool:
    """Returns whether a status can hold the result. The API server would round an integer of more than 64 bits."""
    integers: list[str] = []
    json.loads(text := json.dumps(result), parse_int=integers.append)
    return len(text) <= _RESULT_BYTES and all(int(each) in INT64 for each in integers)


def mirror(report: RunReport) -> tuple[ConditionResult, Manifest]:
    """Converts a run's report into a condition and status fields. Their size is limited, because they go into etcd."""
    large = not _fits(report.result)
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
        result = ConditionResult("False", report.error.reason, report.error.message)
    elif report.state == "completed":
        result = ConditionResult("True", "Completed", "")
    elif report.questions:
        result = ConditionResult(
            "Unknown", "InputRequired", f"Question {report.questions[0]} waits. See `hivelet approvals`."
        )
    elif report.holdup:
        result = ConditionResult("Unknown", report.holdup.reason, report.holdup.message)
    else:
        result = ConditionResult("Unknown", "Running", "")
    return result, {name: value for name, value in fields.items() if value is not None}


class RunController:
    def __init__(self, kube: CachedKube, gateway: GatewayClient) -> None:
        self.kube, self.gateway = kube, gateway
        self._mirrored: dict[Key, tuple[str, str]] = {}
        """The task id of each running Run, and the digest of the report that its status shows."""

    def forget(self, key: Key) -> None:
        self._mirrored.pop(key, None)

    async def reconcile(self, key: Key) -> float | None:
        # While a run's report is unchanged, so is its status.
        if known := self._mirrored.pop(key, None):
            with suppress(HiveletError):
                if digest((await self.gateway.report(key[0], known[0])).model_dump_json()) == known[1]:
                    self._mirrored[key] = known
                    return _MIRROR_SECONDS
        found = await self.kube.get("Run", *key)
        if found is None or has_ended(found) or "deletionTimestamp" in found["metadata"] or "schedule" in found["spec"]:
            return None
        report = await self._report(found) or await self._start(found)
        result, fields = mirror(report) if isinstance(report, RunReport) else report
        await status.write(self.kube, found, {"Succeeded": result}, fields)
        if result.status != "Unknown":
            return None
        if isinstance(report, RunReport):
            self._mirrored[key] = (report.id, digest(report.model_dump_json()))
            return _MIRROR_SECONDS
        return min(_MIRROR_SECONDS + age_seconds(found) / 60, _LONGEST_WAIT_SECONDS)

    async def _report(self, found: Manifest) -> RunReport | None:
        try:
            return await self.gateway.report(found["metadata"]["namespace"], task_id(found))
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
        return None

    async def _start(self, found: Manifest) -> RunReport | tuple[ConditionResult, Manifest]:
        id = task_id(found)
        if restored := _restored(found):
            message = "It was applied with its `status`, and so does not run again. Create it without that."
            return ConditionResult(restored["status"], restored["reason"], message), {
                "taskId": id
            } if "taskId" in restored else {}
        if found["status"].get("taskId") == id:
            message = "The gateway no longer has this run: it expired, or Redis lost its data. Create another Run."
            return ConditionResult("False", "Expired", message), found["status"]
        try:
            await self._submit(RunResource.model_validate(found), id)
        except ValidationError as error:
            return ConditionResult.invalid(error), {}
        except HiveletError as error:
            # A scheduled run that waited forever would block the next ones, and nobody would be notified.
            late = PARENT in found["metadata"].get("labels", {}) and age_seconds(found) > _SCHEDULED_START_SECONDS
            waits = error.reason == Reason.UNAVAILABLE or (error.reason in _TRANSIENT_REASONS and not late)
            return ConditionResult("Unknown" if waits else "False", error.reason, error.message), {}
        return await self.gateway.report(found["metadata"]["namespace"], id)

    async def _submit(self, run: RunResource, id: str) -> None:
        spec = run.spec
        for finding in findings(run, Catalog(namespace=run.namespace, tenant="")):
            if not finding.is_missing_dependency:
                raise HiveletError(finding.reason, finding.message)
        kind = "Swarm" if spec.swarm else "Agent"
        status.require_ready(await self.kube.get(kind, run.namespace, spec.target), kind, spec.target)
        contents = [await References(self.kube, run.namespace).config_map(source.config_map) for source in spec.files]
        if CALLER not in run.metadata.annotations:
            raise HiveletError(Reason.DENIED, "The guardian did not see this Run being created. Create another.")
        caller = CallerInfo.model_validate_json(run.metadata.annotations[CALLER])
        await self.gateway.submit(
            run.namespace, id, RunRequest(spec=spec, caller=caller, files=spec.merge_files(contents))
        )

    async def cancel_deleted(self, namespace: str) -> None:
        """Cancels the runs whose Run or profile has been deleted.

        No finalizer delays such a deletion, so this compares the unfinished runs with the resources that exist.
        """
        try:
            running = await self.gateway.unfinished(namespace)
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
            return
        for kind, prefix, id_of in (
            ("Run", RUN_PREFIX, task_id),
            ("CapabilityProfile", MEASURE_PREFIX, _measurement_task_id),
        ):
            own = {id for id in running if id.startswith(prefix)}
            # A run is submitted only for a resource that the cache has, so one that it lacks now has been deleted.
            existing = await self.kube.find(kind, namespace) if own else []
            deleted = own - {id_of(each) for each in existing if "deletionTimestamp" not in each["metadata"]}
            # The runs of a namespace that is being deleted are archived as they are, and not canceled.
            if deleted and await self._is_staying(namespace):
                for id in deleted:
                    await self.gateway.cancel(namespace, id)

    async def _is_staying(self, namespace: str) -> bool:
        found = await self.kube.live.get("Namespace", "", namespace)
        return found is not None and "deletionTimestamp" not in found["metadata"]
