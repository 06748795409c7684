"""A Run with a schedule: its firings, the notices of their failures, and their history."""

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
_CATCH_UP, _NOTICE = timedelta(days=1), timedelta(hours=1)
# Timers do not follow the wall clock, so no sleep is long.
_LOOK_SECONDS = 15.0


def schedule_of(found: Manifest) -> str | None:
    """The name of the Run whose firing this is."""
    owners = found["metadata"].get("ownerReferences", [])
    return next(
        (each["name"] for each in owners if each["uid"] == found["metadata"].get("labels", {}).get(PARENT)), None
    )


def advance(schedule: Schedule, state: Manifest, created: datetime, now: datetime) -> tuple[datetime | None, Manifest]:
    """The time to fire for, if one is due, and the state once that is done. Its times never go back."""
    timetable, last = f"{schedule.cron} {schedule.time_zone}", state.get("lastScheduleTime")
    if state.get("timetable") == timetable:
        coming = datetime.fromisoformat(state["nextScheduleTime"])
    else:
        start = now if "timetable" in state else created
        coming = schedule.after(max(start, datetime.fromisoformat(last)) if last else start)
    due = None
    if coming < now - _CATCH_UP:
        coming = schedule.after(now - _CATCH_UP)
    while coming <= now:
        due, coming = coming, schedule.after(coming)
    fields = {
        "timetable": timetable,
        "lastScheduleTime": status.stamp(due) if due else last,
        "nextScheduleTime": status.stamp(coming),
    }
    return due, {name: value for name, value in fields.items() if value}


def firing(found: Manifest, due: datetime) -> Manifest:
    """Its name follows from its time, so that the API server refuses a second one."""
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
        firings = sorted(await self.kube.find("Run", run.namespace, f"{PARENT}={run.metadata.uid}"), key=_name)
        created, now = datetime.fromisoformat(found["metadata"]["creationTimestamp"]), datetime.now(UTC)
        due, fields = advance(schedule, before, created, now)
        verdict = await self._target(run)
        if due and (refusal := await self._fire(found, schedule, firing(found, due), firings)):
            # It stays due, and is tried again.
            verdict = refusal
            fields |= {"lastScheduleTime": before.get("lastScheduleTime"), "nextScheduleTime": status.stamp(due)}
        untold = [each for each in firings if schedule.notify and self._is_untold(each, before, now)]
        told = []
        for each in untold:
            # A webhook that is down costs one timeout a pass, and so holds up no firing.
            if not (schedule.notify and await self._notify(run, schedule.notify.url, each)):
                break
            told.append(_name(each))
        notified = [name for name in map(_name, firings) if name in (*before.get("notified", []), *told)]
        fields = {name: value for name, value in {**fields, "notified": notified}.items() if value}
        await status.write(self.kube, found, {"Ready": verdict}, fields)
        # Only now: until the status has a firing's time, its name is what keeps it from firing again.
        for old in [each for each in firings if has_ended(each)][: -schedule.history]:
            if old not in untold:
                await self.kube.delete(old)
        left = (datetime.fromisoformat(fields["nextScheduleTime"]) - datetime.now(UTC)).total_seconds()
        return min(left, _LOOK_SECONDS) if left > 0 else _LOOK_SECONDS / 3

    async def _target(self, run: RunResource) -> ConditionResult:
        kind, name = "Swarm" if run.spec.swarm else "Agent", run.spec.target
        try:
            status.require_ready(await self.kube.get(kind, run.namespace, name), kind, name)
        except HiveletError as error:
            return ConditionResult.of(error)
        return READY

    async def _fire(
        self, found: Manifest, schedule: Schedule, new: Manifest, firings: list[Manifest]
    ) -> ConditionResult | None:
        unfinished = [each for each in firings if not has_ended(each) and _name(each) != _name(new)]
        if _name(new) not in map(_name, firings):
            if schedule.overlap != "replace" and len(unfinished) >= (
                limits.OPEN_FIRINGS if schedule.overlap == "allow" else 1
            ):
                message = f"`{_name(new)}` is skipped, because `{_name(unfinished[0])}` has not ended."
                await status.announce(self.kube, found, ConditionResult("False", "Skipped", message))
                return None
            try:
                await self.kube.create(new)
            except KubeError as error:
                if error.is_outage:
                    raise
                return ConditionResult("False", "ChildRefused", str(error))
        for each in unfinished if schedule.overlap == "replace" else ():
            await self.kube.delete(each)
        return None

    @staticmethod
    def _is_untold(found: Manifest, state: Manifest, now: datetime) -> bool:
        ended = status.condition(found, "Succeeded")
        failed = ended.get("status") == "False" and now - datetime.fromisoformat(ended["lastTransitionTime"]) < _NOTICE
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
            log.warning("The notice of %s/%s did not arrive: %s", run.namespace, _name(failed), problem)
        return problem is None
