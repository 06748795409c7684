"""Computes a CapabilityProfile's status, with its current scores, and drives the measurement that it asks for."""

from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic.alias_generators import to_camel

from hivelet.base.values import digest
from hivelet.capabilities.measurement import Measurement, Tally
from hivelet.capabilities.probes import SUITE, is_unchanged
from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.grants import CallerInfo
from hivelet.k8s.kube import Kube, Manifest
from hivelet.protocol.operator import MEASURE_PREFIX, MeasureRequest, RunReport
from hivelet.resources.kinds.profile import (
    Measure,
    Measured,
    MeasurementStatus,
    ProbeStatus,
    ProfileResource,
    ProfileStatus,
)
from hivelet.resources.spec.choice import Scores
from hivelet_operator.cluster import status
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.status import ConditionResult

MEASURED = "Measured"
_DONE = ConditionResult("True", "Completed", "")
_STARTING = ConditionResult("Unknown", "Pending", "Its run is about to start.")
_OUTAGES = (Reason.MODEL_ERROR, Reason.SECRET_MISSING, Reason.UNAVAILABLE, Reason.WORKER_LOST, Reason.SUSPENDED)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 15, 3_600
Step = tuple[ConditionResult, MeasurementStatus]


def _subject(profile: ProfileResource, measure: Measure) -> str:
    model = profile.spec.model
    return digest(model.name, model.base_url, model.parameters.plain(), measure.plain())


def recorded(profile: ProfileResource) -> MeasurementStatus | None:
    """Returns the measurement in the profile's status, unless it was made for an earlier spec."""
    found, measure = (profile.status or {}).get("measurement"), profile.spec.measure
    return (
        MeasurementStatus.model_validate(found)
        if found and measure and found["of"] == _subject(profile, measure)
        else None
    )


def stats_fields(model: ModelProfile) -> Manifest:
    """Returns the status fields that show a model's current scores and call statistics."""
    calls, outcomes = model.metadata.get("calls"), model.metadata.get("outcomes", {})
    return ProfileStatus(
        capabilities=Scores.of(model.capabilities) if model.capabilities else None,
        source=model.source,
        outcomes={to_camel(name): count for name, count in outcomes.items()} or None,
        calls=calls or None,
        secondsPerCall=model.seconds and round(model.seconds, 3),
        usdPerCall=round(model.metadata["usd"] / calls, 9) if calls else None,
    ).plain()


def _next_try(profile: ProfileResource, measure: Measure, last: MeasurementStatus | None) -> MeasurementStatus:
    subject, tries, model = _subject(profile, measure), last.tries + 1 if last else 1, profile.spec.model
    return MeasurementStatus(
        of=subject,
        suite=SUITE,
        host=model.host,
        temperature=model.parameters.temperature,
        # The id includes the generation, so that a spec that is changed and changed back does not find its old run.
        taskId=MEASURE_PREFIX + digest(profile.metadata.uid, profile.metadata.generation, tries),
        tries=tries,
        probes=[each for each in last.probes if is_unchanged(each.id, last.suite)] if last else [],
    )


def _mirror(report: RunReport, state: MeasurementStatus) -> Step:
    if report.result:
        found = Measurement.model_validate(report.result)
        rows = [
            ProbeStatus(
                id=row["probe_id"],
                samples=row["n"],
                low=row["ci_low"],
                high=row["ci_high"],
                **{name: row[name] for name in ("successes", "seconds", "cut")},
            )
            for row in found.results()
        ]
        scores = Scores.of({name: score.mean for name, score in found.scores().items()})
        result = Measured(capabilities=scores, samples=found.samples, secondsPerCall=found.seconds)
        state = state.model_copy(update={"probes": rows, "result": None if report.error else result})
    if error := report.error:
        again = "It will be retried." if error.reason in _OUTAGES else "Edit this profile or its Swarm to retry."
        return ConditionResult("False", error.reason, f"{error.message} {again}"), state
    if report.questions:
        return ConditionResult(
            "Unknown", "InputRequired", f"Question {report.questions[0]} waits. See `hivelet approvals`."
        ), state
    return _DONE if state.result else ConditionResult("Unknown", "Running", report.progress), state


@dataclass(frozen=True)
class MeasurementController:
    """Advances a profile's measurement by one step at a time.

    Each step is stored in the status before the next one, so a run exists only while a status names it.
    """

    kube: Kube
    gateway: GatewayClient

    async def advance(self, found: Manifest, profile: ProfileResource, measure: Measure) -> Step:
        state, last = recorded(profile), status.condition(found, MEASURED)
        if state is None:
            return _STARTING, _next_try(profile, measure, None)
        if state.result:
            return _DONE, state
        swarm = await self.kube.get("Swarm", profile.namespace, measure.swarm)
        generations = f"{profile.metadata.generation}/{swarm['metadata']['generation'] if swarm else 0}"
        if last.get("status") == "False":
            waited = (datetime.now(UTC) - datetime.fromisoformat(last["lastTransitionTime"])).total_seconds()
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(state.tries - 1, 10), _LONGEST_PAUSE_SECONDS)
            if state.generations != generations or (last["reason"] in _OUTAGES and waited > pause):
                return _STARTING, _next_try(profile, measure, state)
            return ConditionResult("False", last["reason"], last["message"]), state
        try:
            return _mirror(await self.gateway.report(profile.namespace, state.task_id), state)
        except HiveletError as error:
            if error.reason != Reason.NOT_FOUND:
                raise
        try:
            status.require_ready(swarm, "Swarm", measure.swarm)
            await self.gateway.measure(profile.namespace, state.task_id, _request(profile, measure, state))
        except HiveletError as error:
            return ConditionResult("Unknown", error.reason, error.message), state
        return ConditionResult("Unknown", "Running", ""), state.model_copy(update={"generations": generations})


def _request(profile: ProfileResource, measure: Measure, state: MeasurementStatus) -> MeasureRequest:
    tallies = {each.id: Tally.model_validate({**each.plain(), "n": each.samples}) for each in state.probes}
    how = {"seed": measure.seed, "n_min": measure.n_min, "n_max": measure.n_max}
    return MeasureRequest(
        swarm=measure.swarm,
        caller=CallerInfo(name=f"capabilityprofile:{profile.name}"),
        measurement=Measurement(profile=profile.name, tallies=tallies, **how),
    )
