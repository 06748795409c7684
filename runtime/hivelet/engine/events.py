"""Publishing: by a task, whose handlers join its run, and from outside, where each handler is a run of its own."""

from dataclasses import replace

from hivelet import limits
from hivelet.engine.briefing import standing_task
from hivelet.engine.core import Engine, failure
from hivelet.engine.gate import Gate, Waits
from hivelet.engine.runs import Runs, Submission
from hivelet.engine.schemas import Schemas
from hivelet.errors import HiveletError, Reason
from hivelet.guardian import decisions
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import Origin
from hivelet.link.commands import DeadLetter
from hivelet.link.events import Event, input_of
from hivelet.link.messages import Publish
from hivelet.link.records import Job, Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.topics import matches
from hivelet.values import Json, as_json, as_text, check_json, digest


def _subscribers(catalog: Catalog, type: str) -> list[str]:
    return [name for name, spec in catalog.agents.items() if matches(spec.events.subscribe, type)]


async def _handlers(engine: Engine, catalog: Catalog, type: str) -> list[str]:
    """Code that only waits for a type gets no task. Until it has loaded nobody knows that, and so it gets one."""
    names = _subscribers(catalog, type)
    known = await engine.catalogs.abilities(catalog, names)
    return [name for name in names if name not in known or matches(known[name].topics, type)]


def _parts(event: Event, handlers: list[str]) -> dict[str, Json]:
    about = {"name": event.type, "subject": event.subject or "", "subscribers": handlers}
    return {"args": input_of(event), "text": as_text(event.data), "object": about}


def _stored(engine: Engine, catalog: Catalog, event: Event) -> dict[str, Json]:
    return {
        "type": event.type,
        "subject": event.subject or "",
        "body": event.model_dump_json(),
        "retention": engine.config.retention_seconds * 1000,
        "wanted": bool(_subscribers(catalog, event.type)),
    }


async def publish(gate: Gate, request: Publish) -> Outcome:
    engine, catalog, actor, task = gate.engine, gate.catalog, gate.actor, request.lease.task
    data = check_json(request.data, f"The data of `{request.type}`", Reason.INVALID_INPUT, limits.EVENT_BYTES)
    source = f"/a2a/{catalog.namespace}/{actor.agent}"
    event = Event(id=digest(task, request.key), source=source, type=request.type, subject=request.subject, data=data)
    names = await _handlers(engine, catalog, event.type)
    facts = actor.facts("publish", **_parts(event, names))
    gate.refuse(facts, decisions.refuse_topics([event.type], "publish", actor))
    event = await Schemas(engine, catalog.tenant, catalog.namespace).checked(event, request.version)
    if request.reply and not names:
        raise HiveletError(Reason.NOT_FOUND, f"No agent handles `{event.type}`, so no reply can come.")
    gate.refuse(facts, decisions.refuse_tasks(len(names), actor) if names else None)
    job, handlers = Job(input=input_of(event), event=event, reply=request.reply), []
    for name in names:
        id, seat = digest(event.id, name), catalog.front(name)
        handler = standing_task(catalog, seat, id, event.type, job, actor.origin_below(), actor.grant)
        rejection = failure(decisions.suspended(name)) if catalog.suspended(name) else None
        handlers.append(replace(handler, rejection=rejection).arguments())
    done = Outcome(value=event.id)
    ending = (
        {"ms": request.seconds and request.seconds * 1000} if request.reply else {"outcome": done.model_dump_json()}
    )
    stored = _stored(engine, catalog, event) | ending
    if not await engine.tasks.publish(gate.worker, request, audit=await gate.clear(facts), handlers=handlers, **stored):
        gate.refuse(facts, decisions.OUT_OF_TASKS)
    if request.reply:
        raise Waits
    return done


class Events:
    """One namespace's, for a caller."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self._engine = engine
        self._catalog = catalog
        self._runs = Runs(engine, catalog)

    async def post(self, event: Event, caller: Origin) -> dict[str, str]:
        """Gives each handler's run. After any failure, posting it again does what is left."""
        engine, catalog = self._engine, self._catalog
        as_json(event, "The event", Reason.INVALID_INPUT, limits.EVENT_BYTES)
        event = await Schemas(engine, catalog.tenant, catalog.namespace).checked(event)
        names = await _handlers(engine, catalog, event.type)
        who, where = CallerFacts(name=caller.name, groups=caller.groups), RunFacts(namespace=catalog.namespace)
        facts = Facts(action="publish", caller=who, run=where, **_parts(event, names))
        verdict = await engine.policy(catalog).confined_judge(facts)
        if verdict.outcome == "ask":
            verdict = verdict.without_asking("an event from outside")
        if verdict.outcome == "deny":
            AuditRecord.of(facts, verdict).log()
            raise HiveletError(verdict.reason, verdict.message)
        seen = digest(caller.name, event.source, event.id)
        await engine.events.publish(
            catalog.tenant, seen, AuditRecord.of(facts, verdict), **_stored(engine, catalog, event)
        )
        runs = {name: digest(seen, name) for name in names}
        for name, id in runs.items():
            await self._runs.submit(Submission(id, name, caller, input_of(event), event=event))
        return runs

    async def dead_letters(self, after: int = 0) -> list[DeadLetter]:
        return await self._engine.events.dead(self._catalog.tenant, after)

    async def dead_letter(self, id: str) -> DeadLetter:
        if letter := await self._engine.events.dead_letter(self._catalog.tenant, id):
            return letter
        raise HiveletError(Reason.NOT_FOUND, "There is no such dead letter. It was replayed or dropped, or it expired.")

    async def replay(self, letter: DeadLetter, caller: Origin) -> str:
        """As a new run, for the agent that failed and no other, with the memories of the user whom it was for."""
        id, event = digest("replay", letter.id), letter.event
        if letter.agent not in _subscribers(self._catalog, event.type):
            raise HiveletError(Reason.NOT_FOUND, f"`{letter.agent}` no longer subscribes to `{event.type}`.")
        whose = {"first_caller": letter.caller, "user": letter.user, "anonymous": letter.anonymous}
        caller = caller.model_copy(update=whose)
        await self._runs.submit(
            Submission(id, letter.agent, caller, input_of(event), event=event, tainted=letter.tainted)
        )
        await self.drop(letter)
        return id

    async def drop(self, letter: DeadLetter) -> None:
        await self._engine.events.drop(self._catalog.tenant, letter.id)
