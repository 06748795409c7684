"""Checks a task's effect with the guardian, and applies the approvals that people have given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from hivelet.base.process import LOG_CONTEXT
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.records.budgets import Spender
from hivelet.gateway.core.records.questions import Question, subject_of
from hivelet.gateway.core.records.tasks import TaskSnapshot, WorkerInfo
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import NO_CATALOG, Actor, confined_decide, refuse_model, suspended
from hivelet.guardian.facts import Facts, ModelFacts, RunFacts
from hivelet.guardian.policy import Policy
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Effect, matches_journal
from hivelet.resources.catalog import Catalog
from hivelet.resources.pools import Role
from hivelet.resources.spec.choice import ModelChoice


class EffectPending(Exception):
    """Signals that a person, a child task or another gateway will provide the effect's answer."""


class EffectRunning(EffectPending):
    """Signals that the answer is being worked on, and that the task should stay on its worker meanwhile."""


class EffectDenied(Exception):
    """Signals that the guardian denied the effect. The dispatcher journals the denial with its audit record."""

    def __init__(self, verdict: Verdict, record: AuditRecord) -> None:
        self.verdict, self.record = verdict, record


@dataclass(frozen=True)
class EffectContext:
    """Holds an effect, with the task's state and the rules as they were at one moment.

    After any wait, call `refreshed` to get a new context, because the rules may have changed.
    """

    _engine: Engine
    worker: WorkerInfo
    effect: Effect
    snapshot: TaskSnapshot
    catalog: Catalog
    actor: Actor
    blanket_denial: Verdict | None
    """The verdict that denies every action, if the task's owner is suspended or its namespace has no catalog."""

    @classmethod
    async def look_up(cls, engine: Engine, worker: WorkerInfo, effect: Effect) -> Self | Outcome:
        """Returns the journaled outcome if there is one, and otherwise a context in which to carry the effect out."""
        snapshot = await engine.tasks.snapshot(worker, effect.lease, effect.key)
        entry = snapshot.entry
        if entry and not matches_journal(entry.header, effect.header, upgraded=snapshot.upgraded):
            raise entry.header.mismatch(effect.header)
        if entry and entry.outcome:
            return entry.outcome
        if entry or snapshot.asking:
            raise EffectRunning if entry and effect.holds_worker else EffectPending
        catalog, closed = await engine.catalogs.recent(worker.namespace, snapshot.catalog_version), None
        if catalog is None or catalog.tenant != worker.tenant:
            catalog, closed = Catalog(namespace=worker.namespace, tenant=worker.tenant), NO_CATALOG
        elif catalog.suspended(worker.pool.owner):
            closed = suspended(worker.pool.owner)
        task_config = snapshot.task_config
        LOG_CONTEXT.set({"namespace": worker.namespace, "run": snapshot.run, "task": effect.lease.task})
        run = RunFacts(
            id=snapshot.run,
            namespace=worker.namespace,
            user=task_config.origin.user,
            tainted=snapshot.tainted,
            depth=len(task_config.origin.chain),
            tokens=snapshot.usage.tokens,
            usd=snapshot.usage.usd,
        )
        actor = Actor(
            str(worker.pool), task_config.grant, task_config.origin, run, snapshot.tasks_left, snapshot.seconds_left
        )
        return cls(engine, worker, effect, snapshot, catalog, actor, closed)

    async def refreshed(self) -> Self | Outcome:
        """Looks the effect up again after a wait. The rules may have changed, or another gateway answered."""
        return await self.look_up(self._engine, self.worker, self.effect)

    @property
    def policy(self) -> Policy:
        """Returns the rules and limits that bind the namespace."""
        return self._engine.catalogs.policy(self.catalog)

    @property
    def stand_in(self) -> str | None:
        """Returns the profile that overrides every choice of model, in this run or in the whole namespace."""
        return self.actor.origin.model or self.catalog.stand_in

    def eligible(self, choice: ModelChoice) -> list[str]:
        """Returns the names of the profiles that `choice` selects among in this run."""
        return self.catalog.eligible(ModelChoice.model_construct(profile=self.stand_in) if self.stand_in else choice)

    async def record(
        self, outcome: Outcome, *, audit: AuditRecord | None = None, taints: bool = False, notes: Sequence[str] = ()
    ) -> Outcome:
        """Journals the effect's outcome together with `audit`, and returns what the journal then holds.

        `taints` marks the task as having read untrusted text. `notes` tell the user what the task had to run without.
        """
        return await self._engine.tasks.record(
            self.worker, self.effect, outcome, audit=audit, taints=taints, notes=notes
        )

    async def record_decision(self, audit: AuditRecord) -> None:
        """Stores an audit record without answering the effect."""
        await self._engine.tasks.record_decision(self.worker, self.effect, audit)

    def with_taint(self, tainted: bool) -> Self:
        return replace(self, actor=replace(self.actor, run=self.actor.run.model_copy(update={"tainted": tainted})))

    def check(self, facts: Facts, refusal: Verdict | None = None) -> None:
        """Raises `EffectDenied` if `refusal` is given, or if the task may do nothing at all."""
        if refusal := self.blanket_denial or refusal:
            raise EffectDenied(refusal, AuditRecord.of(facts, refusal, self.effect.lease.task))

    async def is_approved(self, facts: Facts) -> bool:
        """Says whether a person has approved exactly this action. It records nothing, so it does not authorise it."""
        return bool(self._approvers(facts, await self.decide(facts)))

    async def would_deny(self, facts: Facts) -> bool:
        return (await self.decide(facts)).outcome == "deny"

    async def decide(self, facts: Facts) -> Verdict:
        """Returns the guardian's verdict, which has no effect until it is passed to `enforce`."""
        return await confined_decide(facts, self.actor, self.policy)

    def _approvers(self, facts: Facts, verdict: Verdict) -> list[str]:
        approval = self.snapshot.approval
        return (
            sorted(set(approval.by))
            if verdict.outcome == "ask" and approval and approval.subject == subject_of(facts, verdict)
            else []
        )

    def model_facts(self, profile: str) -> ModelFacts:
        return ModelFacts(
            profile=profile, name=self.catalog.profiles[profile].model.name, shared=profile in self.catalog.shared
        )

    def spender(self, profile: str) -> Spender:
        origin = self.actor.origin
        return Spender(self.worker.pool.owner, profile, origin.name, origin.user)

    def check_model(self, profile: str | None) -> None:
        """Raises `EffectDenied` if the task may not use this profile."""
        self.check(
            self.actor.facts("model", model=ModelFacts(profile=profile or "")), refuse_model(profile, self.actor)
        )

    async def authorize(self, facts: Facts, *, may_ask: bool = True) -> AuditRecord:
        """Returns the audit record of an allowed action, which must be stored before the action happens.

        It raises `EffectDenied` for a denial. If an approval is missing, it asks for one and raises `EffectPending`.
        """
        self.check(facts)
        verdict = await self.decide(facts)
        if verdict.outcome == "ask" and not may_ask:
            verdict = verdict.without_asking("this")
        return await self.enforce(facts, verdict)

    async def enforce(self, facts: Facts, verdict: Verdict) -> AuditRecord:
        """Works like `authorize`, for a verdict that has already been reached."""
        self.check(facts, verdict if verdict.outcome == "deny" else None)
        lease = self.effect.lease
        record = AuditRecord.of(facts, verdict, lease.task)
        if verdict.outcome == "allow":
            return record
        if approvers := self._approvers(facts, verdict):
            return record.later(outcome="allow", by=approvers)
        question = Question.of(facts, verdict, lease.task, self.effect.key, lease.fence)
        await self._engine.questions.ask(self.worker, self.effect, question)
        raise EffectPending


_NO_ZOMBIE = Verdict.deny("A zombie has its task's tools and model, and nothing else.")


def deny_zombies(context: EffectContext, action: str) -> None:
    """Raises `EffectDenied` if the task runs in a zombie, or may do nothing at all."""
    zombie = context.worker.pool.role is Role.ZOMBIE
    context.check(context.actor.facts("tool", tool=action), _NO_ZOMBIE if zombie else None)
