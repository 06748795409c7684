"""Puts a task's effect to the guardian, and keeps the yeses that people gave."""

from dataclasses import dataclass, replace
from typing import Self

from hivelet.engine.core import Engine
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import NO_CATALOG, Actor, confined_decide, refuse_model, suspended
from hivelet.guardian.facts import Facts, ModelFacts, RunFacts
from hivelet.guardian.verdicts import Verdict
from hivelet.link.messages import Effect
from hivelet.process import ABOUT
from hivelet.resources.catalog import Catalog
from hivelet.store.questions import Question, subject_of
from hivelet.store.tasks import Position, Worker


class Waits(Exception):
    """The answer is up to a person, a child or another gateway."""


class Refused(Exception):
    def __init__(self, verdict: Verdict, record: AuditRecord) -> None:
        self.verdict, self.record = verdict, record


@dataclass(frozen=True)
class Gate:
    """One effect, at one moment. After any wait, take a new one: the rules may have changed."""

    engine: Engine
    worker: Worker
    effect: Effect
    position: Position
    catalog: Catalog
    actor: Actor
    closed: Verdict | None
    """Why the task may do nothing at all."""

    @classmethod
    async def before(cls, engine: Engine, worker: Worker, effect: Effect, position: Position) -> Self:
        catalog, closed = await engine.catalogs.get(worker.namespace), None
        if catalog is None or catalog.tenant != worker.tenant:
            catalog, closed = Catalog(namespace=worker.namespace, tenant=worker.tenant), NO_CATALOG
        elif catalog.suspended(worker.seat.owner):
            closed = suspended(worker.seat.owner)
        brief = position.brief
        ABOUT.set({"namespace": worker.namespace, "run": position.run, "task": effect.lease.task})
        run = RunFacts(
            id=position.run,
            namespace=worker.namespace,
            user=brief.origin.user,
            tainted=position.tainted,
            depth=len(brief.origin.chain),
            tokens=position.usage.tokens,
            usd=position.usage.usd,
        )
        actor = Actor(str(worker.seat), brief.grant, brief.origin, run, position.tasks_left, position.seconds_left)
        return cls(engine, worker, effect, position, catalog, actor, closed)

    def with_taint(self, tainted: bool) -> Self:
        return replace(self, actor=replace(self.actor, run=self.actor.run.model_copy(update={"tainted": tainted})))

    def refuse(self, facts: Facts, refusal: Verdict | None = None) -> None:
        """Raises `Refused`, if there is a refusal or the gate is closed."""
        if refusal := self.closed or refusal:
            raise Refused(refusal, AuditRecord.of(facts, refusal, self.effect.lease.task))

    async def has_yes(self, facts: Facts) -> bool:
        """Whether a person has said yes to just this. Nothing is recorded, so it permits nothing."""
        return bool(self._approvers(facts, await self._decide(facts)))

    async def would_deny(self, facts: Facts) -> bool:
        return (await self._decide(facts)).outcome == "deny"

    async def _decide(self, facts: Facts) -> Verdict:
        return await confined_decide(facts, self.actor, self.engine.policy(self.catalog))

    def _approvers(self, facts: Facts, verdict: Verdict) -> list[str]:
        yes = self.position.yes
        return (
            sorted(set(yes.by))
            if verdict.outcome == "ask" and yes and yes.subject == subject_of(facts, verdict)
            else []
        )

    def model_facts(self, profile: str) -> ModelFacts:
        return ModelFacts(profile=profile, name=self.catalog.profiles[profile].model.name)

    def refuse_model(self, profile: str | None) -> None:
        self.refuse(
            self.actor.facts("model", model=ModelFacts(profile=profile or "")), refuse_model(profile, self.actor)
        )

    async def clear(self, facts: Facts, *, may_ask: bool = True) -> AuditRecord:
        """Returns only for a yes, with the record that must be stored before anything happens."""
        self.refuse(facts)
        verdict = await self._decide(facts)
        if verdict.outcome == "ask" and not may_ask:
            verdict = verdict.without_asking("this")
        self.refuse(facts, verdict if verdict.outcome == "deny" else None)
        lease = self.effect.lease
        record = AuditRecord.of(facts, verdict, lease.task)
        if verdict.outcome == "allow":
            return record
        if approvers := self._approvers(facts, verdict):
            return record.later(outcome="allow", by=approvers)
        question = Question.of(facts, verdict, lease.task, self.effect.key, lease.fence)
        await self.engine.tasks.ask(self.worker, self.effect, question)
        raise Waits
