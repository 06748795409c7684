"""Handles the effects that submit a plan or an addition to it, and that tell a planner what the plan's tasks did."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.facts import plan_facts, request_facts
from hivelet.gateway.core.records.runs import TaskView
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.stores.unparsed import parsed
from hivelet.gateway.features.delegation.store import DelegationStore
from hivelet.gateway.features.history.journals import JournaledCall, TaskJournal, TaskJournals
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.tools.endpoints import ToolEndpoint
from hivelet.gateway.features.tools.remote_tools import SERVER_DOWN, RemoteTools
from hivelet.guardian import decisions
from hivelet.guardian.additions import ApprovedRights, for_addition
from hivelet.guardian.facts import PlanFacts
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import DENIED_CALL, ListPlanCalls, SubmitPlan
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.plan import PlanTask
from hivelet.resources.spec.tools import CODE_TOOLS, covers, server_of

_STAYS = Verdict.deny("A declared plan stays as it was declared.", Reason.INVALID_PLAN)


def _is_zombie(task: TaskView) -> bool:
    return WorkerPool.parse(task.pool).role is Role.ZOMBIE


def _described(call: JournaledCall) -> str:
    outcome = call.outcome
    if outcome and outcome.error and outcome.error.reason == Reason.DENIED:
        return f"{call.tool} {DENIED_CALL}"
    if outcome is None or outcome.error:
        return f"{call.tool} ({'its outcome is unknown' if call.is_unknown or not outcome else 'failed'})"
    result = parsed(outcome.value) if call.tool in CODE_TOOLS else None
    return f"{call.tool} ({'failed' if isinstance(result, dict) and result.get('exitCode') else 'succeeded'})"


class PlanEffects:
    """Has the guardian check each plan as a whole."""

    def __init__(
        self,
        store: DelegationStore,
        tasks: TaskStore,
        runs: RunStore,
        models: Models,
        tools: RemoteTools,
        journals: TaskJournals,
    ) -> None:
        self._store = store
        self._tasks = tasks
        self._runs = runs
        self._models = models
        self._tools = tools
        self._journals = journals

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(SubmitPlan, self.submit_plan)
        table.add(ListPlanCalls, self.list_calls)

    async def submit_plan(self, context: EffectContext, request: SubmitPlan) -> Outcome:
        """Asks the guardian about a plan or an addition to it, and stores its tasks if it is allowed."""
        tenant, task, actor = context.worker.tenant, request.lease.task, context.actor
        task_input, earlier = await self._tasks.task_input(tenant, task), await self._store.plan_ids(tenant, task)
        declared = task == context.snapshot.run and task_input.plan == request.plan
        refusal = context.blanket_denial or (_STAYS if earlier and task_input.plan else None)
        if refusal := refusal or await decisions.confined_refuse_plan(request.plan, actor, earlier):
            context.check(actor.facts("plan", plan=plan_facts(request.plan)), refusal)
        plan = (await self.facts(request.plan, context)).model_copy(update={"declared": declared})
        plan = plan.model_copy(update={"max_usd": await self._highest_cost(plan, context)})
        facts = actor.facts("plan", **request_facts(task_input) | {"plan": plan})
        verdict, approved = await context.decide(facts), None
        if earlier:
            approved, by_rules = (
                await self._store.approved_rights(tenant, task),
                await context.policy.confined_judge(facts),
            )
            repeatable = await self._repeatable(context, plan)
            verdict = for_addition(verdict, by_rules, plan, actor.grant, approved, repeatable)
        record = await context.enforce(facts, verdict)
        approved = (approved or ApprovedRights()).extended(plan, verdict.risk) if record.by else None
        return await self._store.submit_plan(context.worker, request, record, approved, declared=declared)

    async def list_calls(self, context: EffectContext, request: ListPlanCalls) -> Outcome:
        """Counts each task's tool calls by their outcome. Of a member, only denied calls and effects are told."""
        deny_zombies(context, request.op)
        found = defaultdict[str | None, Counter[str]](Counter)
        async for top, journal in self._journals_so_far(context):
            for call in journal.calls():
                if call.may_have_effect or _is_zombie(top) or _described(call).endswith(DENIED_CALL):
                    found[top.planned][_described(call)] += 1
        return await context.record(Outcome(value={id: dict(counts) for id, counts in found.items()}))

    async def _repeatable(self, context: EffectContext, addition: PlanFacts) -> set[str]:
        """Returns the names of the earlier effects that an addition could repeat."""
        found = set[str]()
        async for top, journal in self._journals_so_far(context):
            tools = (call.tool for call in journal.calls() if call.may_have_effect)
            if _is_zombie(top):
                found.update(tool for tool in tools if covers(addition.tools, tool))
            elif WorkerPool.parse(top.pool).owner in addition.agents:
                # A task that takes a failed one's place starts afresh, so it may do all the finished parts again.
                found.update(tools, () if top.state is TaskState.COMPLETED else journal.other_effects())
        return found

    async def _journals_so_far(self, context: EffectContext) -> AsyncIterator[tuple[TaskView, TaskJournal]]:
        """Yields the journals of the plan's tasks and their descendants, each with the plan's task above it."""
        view = await self._runs.view(context.worker.tenant, context.snapshot.run, tasks=True)
        tops: dict[str | None, TaskView] = {}
        for task in view.tasks if view else ():
            if task.parent in tops or (task.planned and task.parent == context.effect.lease.task):
                tops[task.id] = tops.get(task.parent, task)
        below = [task for task in view.tasks if task.id in tops] if view else []
        async for journal in self._journals.of(context.worker.tenant, below):
            yield tops[journal.task.id], journal

    async def facts(self, plan: list[PlanTask], context: EffectContext) -> PlanFacts:
        """Describes a plan for the guardian, with every tool and every model that the plan may use."""
        catalog, facts = context.catalog, plan_facts(plan)
        choices = [choice for name in facts.agents if name in catalog.names() for choice in catalog.model_choices(name)]
        if any(task.instruction and not task.agent for task in plan):
            choices.append(context.actor.grant.zombie_model)
        models: set[str] = set()
        for choice in choices:
            with suppress(HiveletError):
                models.update(context.eligible(choice))
        # Patterns are expanded, because a rule or an approver must see each tool that a pattern matches.
        names = {tool for tool in facts.tools if not tool.endswith("*")}
        for pattern in set(facts.tools) - names:
            if server := server_of(pattern, context.actor.grant.servers):
                try:
                    tools = await self._tools.listed(ToolEndpoint.of(context, server))
                    listed = [f"{server.name}/{name}" for name in tools]
                except HiveletError as error:
                    # Without the server's list, a rule about a plan's tools would have to decide without knowing them.
                    if error.reason not in SERVER_DOWN or context.policy.reads("plan"):
                        raise
                    listed = [pattern]
                names.update(tool for tool in listed if covers([pattern], tool))
        return facts.model_copy(update={"tools": sorted(names), "models": sorted(models)})

    async def _highest_cost(self, plan: PlanFacts, context: EffectContext) -> float:
        """Returns the most that a plan can cost, in dollars. The result is infinite if nothing bounds the cost."""
        snapshot, profiles = context.snapshot, context.catalog.profiles
        # A member's code may name any model. The orchestrator may also call a model to summarise a plan that the caller
        # did not declare.
        usable = list(profiles) if plan.agents or not plan.declared else plan.models
        by_budget = math.inf if snapshot.usd_left is None else snapshot.usd_left
        costs = [profiles[name].cost for name in usable]
        if all(cost and not (cost.input_per_million or cost.output_per_million) for cost in costs):
            return 0.0
        if snapshot.tokens_left is None:
            return by_budget
        prices = [await self._models.highest_price(profiles[name]) for name in usable]
        known = [price for price in prices if price is not None]
        return min(by_budget, snapshot.tokens_left * max(known)) if len(known) == len(prices) else by_budget
