"""A task's waits and readings: events, time, its caller and its children."""

from hivelet.engine.gate import Gate, Waits
from hivelet.engine.reports import state_of
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import refuse_topics
from hivelet.guardian.verdicts import Verdict
from hivelet.link import messages as m
from hivelet.link.records import Outcome
from hivelet.resources.seats import Role
from hivelet.store.questions import Question
from hivelet.values import as_json, digest

_NO_ZOMBIE = Verdict.deny("A zombie has its task's tools and model, and nothing else.")


def for_standing_agents(gate: Gate, action: str) -> None:
    zombie = gate.worker.seat.role is Role.ZOMBIE
    gate.refuse(gate.actor.facts("tool", tool=action), _NO_ZOMBIE if zombie else None)


async def wait(gate: Gate, request: m.Wait) -> Outcome:
    for_standing_agents(gate, request.op)
    facts = gate.actor.facts("publish", object={"name": " ".join(request.topics)})
    gate.refuse(facts, refuse_topics(request.topics, "subscribe", gate.actor))
    if heard := await gate.engine.tasks.wait(gate.worker, request, gate.engine.config.retention_seconds):
        return heard
    raise Waits


async def ask(gate: Gate, request: m.Ask) -> Outcome:
    for_standing_agents(gate, request.op)
    actor = gate.actor
    asked = AuditRecord.of(actor.facts("run"), Verdict("ask"), request.lease.task)
    target = [*actor.origin.chain, actor.agent][0].partition("/")[0]
    question = Question.in_words(asked, target, request.key, request.text, request.seconds)
    await gate.engine.tasks.ask(gate.worker, request, question)
    raise Waits


async def follow(gate: Gate, request: m.Follow) -> Outcome:
    tasks = gate.engine.tasks
    found = await tasks.follow(gate.worker, request, digest(request.lease.task, request.of))
    if found is None:
        raise Waits
    updates, after, ended = found
    value = {"updates": [(update.kind, update.text) for update in updates], "after": after, "ended": ended}
    return await tasks.record(gate.worker, request, Outcome(value=value), taints=any(each.tainted for each in updates))


async def track(gate: Gate, request: m.Track) -> Outcome:
    for_standing_agents(gate, request.op)
    view = await gate.engine.runs.view(gate.worker.tenant, gate.position.run, tasks=True)
    tasks = view.tasks if view else []
    asking = view.asking() if view else ()
    value = [
        task.model_dump(include={"id", "parent", "name", "progress"})
        | {"agent": task.seat, "state": state_of(task.state, asks=task.id in asking)}
        for task in tasks
    ]
    taints = any(task.tainted and task.progress for task in tasks)
    return await gate.engine.tasks.record(gate.worker, request, Outcome(value=as_json(value, "The run")), taints=taints)
