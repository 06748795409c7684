"""Creates the scheduled runs of a Run that has a schedule, reports their failures, and prunes their history."""

import json
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from hivelet import limits
from hivelet.base.values import digest
from hivelet.errors import HiveletError
from hivelet.k8s.kube import Kube, KubeError, Manifest, manifest
from hivelet.protocol.operator import WebhookRequest
from hivelet.resources.kinds.run import RunResource
from hivelet.resources.kinds.schedule import Schedule
from hivelet_operator.cluster import status
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.run_metadata import CALLER, PARENT, has_ended
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers.runs import Key

log = logging.getLogger(__name__)
_CATCH_UP, _NOTIFY_WINDOW = timedelta(days=1), timedelta(hours=1)
# Timers do not follow changes of the wall clock, so no sleep may be long.
_POLL_SECONDS = 15.0


def schedule_of(found: Manifest) -> str | None:
    """Returns the name of the Run whose schedule created this Run, if there is one."""
    owners = found["metadata"].get("ownerReferences", [])
    return next(
        (each["name"] for each in owners if each["uid"] == found["metadata"].get("labels", {}).get(PARENT)), None
    )


def advance(schedule: Schedule, state: Manifest, created: datetime, now: datetime) -> tuple[datetime | None, Manifest]:
    """Returns the scheduled time that is due, if any, and the status fields for after its run has been created.

    The times in the status never move backwards.
    """
    timetable, last = f"{schedule.cron} {schedule.time_zone}", state.get("lastScheduleTime")
    if state.get("timetable") == timetable:
        next_time = datetime.fromisoformat(state["nextScheduleTime"])
    else:
        start = now if "timetable" in state else created
        next_time = schedule.after(max(start, datetime.fromisoformat(last)) if last else start)
    due = None
    if next_time < now - _CATCH_UP:
        next_time = schedule.after(now - _CATCH_UP)
    while next_time <= now:
        due, next_time = next_time, schedule.after(next_time)
    fields = {
        "timetable": timetable,
        "lastScheduleTime": status.format_time(due) if due else last,
        "nextScheduleTime": status.format_time(next_time),
    }
    return due, {name: value for name, value in fields.items() if value}


def scheduled_run(found: Manifest, due: datetime) -> Manifest:
    """Returns the manifest of a scheduled run. Its name contains its time, so the API server refuses a duplicate."""
    own = found["metadata"]
    stem = own["name"] if len(own["name"]) <= 230 else f"{own['name'][:220].rstrip('.')}{digest(own['name'])[:10]}"
    owner = {
        "apiVersion": found["apiVersion"],
        "kind": "Run",
        "name": own["name"],
        "uid": own["uid"],
        "controller": True,
    }
    metadata = {
        "name": f"{stem}-{due:%Y%m%d-%H%M}",
        "namespace": own["namespace"],
        "labels": {PARENT: own["uid"]},
        "annotations": {key: value for key, value in own.get("annotations", {}).items() if key == CALLER},
        "ownerReferences": [owner],
    }
    return manifest("Run", metadata, spec={key: value for key, value in found["spec"].items() if key != "schedule"})


def _name(found: Manifest) -> str:
    return str(found["metadata"]["name"])


@dataclass(frozen=True)
class Schedules:
    kube: Kube
    gateway: GatewayClient

    async def reconcile(self, key: Key) -> float | None:
        found = await self.kube.get("Run", *key)
        if found is None or "deletionTimestamp" in found["metadata"] or "schedule" not in found["spec"]:
            return None
        before = {name: value for name, value in found["status"].items() if name != "conditions"}
        try:
            run = RunResource.model_validate(found)
        except ValidationError as error:
            await status.write(self.kube, found, {"Ready": ConditionResult.invalid(error)}, before)
            return None
        schedule = run.spec.schedule
        assert schedule
        scheduled_runs = sorted(await self.kube.find("Run", run.namespace, f"{PARENT}={run.metadata.uid}"), key=_name)
        created, now = datetime.fromisoformat(found["metadata"]["creationTimestamp"]), datetime.now(UTC)
        due, fields = advance(schedule, before, created, now)
        result = await self._target(run)
        if due and (refusal := await self._start(found, schedule, scheduled_run(found, due), scheduled_runs)):
            # The time stays due, so the next pass tries again.
            result = refusal
            fields |= {"lastScheduleTime": before.get("lastScheduleTime"), "nextScheduleTime": status.format_time(due)}
        unreported = [each for each in scheduled_runs if schedule.notify and self._is_unreported(each, before, now)]
        reported = []
        for each in unreported:
            # Stopping at the first failure means that a webhook that is down costs one timeout per pass, and delays no
            # scheduled run.
            if not (schedule.notify and await self._notify(run, schedule.notify.url, each)):
                break
            reported.append(_name(each))
        notified = [name for name in map(_name, scheduled_runs) if name in (*before.get("notified", []), *reported)]
        fields = {name: value for name, value in {**fields, "notified": notified}.items() if value}
        await status.write(self.kube, found, {"Ready": result}, fields)
        # Old runs are deleted last. Until the status records a run's time, only its name prevents a duplicate.
        for old in [each for each in scheduled_runs if has_ended(each)][: -schedule.history]:
            if old not in unreported:
                await self.kube.delete(old)
        left = (datetime.fromisoformat(fields["nextScheduleTime"]) - datetime.now(UTC)).total_seconds()
        return min(left, _POLL_SECONDS) if left > 0 else _POLL_SECONDS / 3

    async def _target(self, run: RunResource) -> ConditionResult:
        kind, name = "Swarm" if run.spec.swarm else "Agent", run.spec.target
        try:
            status.require_ready(await self.kube.get(kind, run.namespace, name), kind, name)
        except HiveletError as error:
            return ConditionResult.of(error)
        return READY

    async def _start(
        self, found: Manifest, schedule: Schedule, new: Manifest, scheduled_runs: list[Manifest]
    ) -> ConditionResult | None:
        unfinished = [each for each in scheduled_runs if not has_ended(each) and _name(each) != _name(new)]
        if _name(new) not in map(_name, scheduled_runs):
            if schedule.overlap != "replace" and len(unfinished) >= (
                limits.OPEN_SCHEDULED_RUNS if schedule.overlap == "allow" else 1
            ):
                message = f"`{_name(new)}` is skipped, because `{_name(unfinished[0])}` has not ended."
                await status.record_event(self.kube, found, ConditionResult("False", "Skipped", message))
                return None
            try:
                await self.kube.create(new)
            except KubeError as error:
                if error.is_outage:
                    raise
                # With a conflict, an earlier attempt has created it, and its answer was lost.
                if error.status != 409:
                    return ConditionResult("False", "ChildRefused", str(error))
        for each in unfinished if schedule.overlap == "replace" else ():
            await self.kube.delete(each)
        return None

    @staticmethod
    def _is_unreported(found: Manifest, state: Manifest, now: datetime) -> bool:
        ended = status.condition(found, "Succeeded")
        failed = (
            ended.get("status") == "False"
            and now - datetime.fromisoformat(ended["lastTransitionTime"]) < _NOTIFY_WINDOW
        )
        return failed and _name(found) not in state.get("notified", [])

    async def _notify(self, run: RunResource, url: str, failed: Manifest) -> bool:
        ended = status.condition(failed, "Succeeded")
        body = {
            "namespace": run.namespace,
            "schedule": run.name,
            "run": _name(failed),
            "taskId": failed["status"].get("taskId"),
        }
        body |= {"reason": ended["reason"], "message": ended.get("message", "")}
        caller = json.loads(run.metadata.annotations.get(CALLER, "{}")).get("name", "")
        try:
            problem = await self.gateway.notify(run.namespace, WebhookRequest(url=url, caller=caller, body=body))
        except HiveletError as error:
            problem = error.message
        if problem:
            log.warning("Cannot send the failure webhook for %s/%s: %s", run.namespace, _name(failed), problem)
        return problem is None
