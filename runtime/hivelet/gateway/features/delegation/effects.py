"""Handles the effects that start a child task, and report on a run's tasks."""

from dataclasses import replace

from hivelet.base.values import as_json, as_text, check_json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext, EffectPending, deny_zombies
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.facts import request_facts, target_facts
from hivelet.gateway.core.new_tasks import new_task
from hivelet.gateway.core.records.tasks import NewTask
from hivelet.gateway.core.reports import state_of
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.features.delegation.plans import PlanEffects
from hivelet.gateway.features.delegation.store import DelegationStore
from hivelet.gateway.features.history.retries import RunRetries
from hivelet.gateway.features.models.selection import ModelSelector
from hivelet.guardian import decisions
from hivelet.guardian.facts import Facts
from hivelet.guardian.granting import caller_wrote_code, zombie_grant
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskConfig
from hivelet.protocol.worker.effects import CallAgent, ListTasks
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import Budget
from hivelet.resources.spec.plan import PlanTask


class DelegationEffects:
    """Starts child tasks. The guardian checks each child before it starts, even one of an accepted plan."""

    def __init__(
        self,
        store: DelegationStore,
        tasks: TaskStore,
        runs: RunStore,
        plans: PlanEffects,
        selector: ModelSelector,
        retries: RunRetries,
        confirm_model_code: bool,
    ) -> None:
        self._store = store
        self._tasks = tasks
        self._runs = runs
        self._plans = plans
        self._selector = selector
        self._retries = retries
        self._confirm_model_code = confirm_model_code

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(CallAgent, self.call_agent)
        table.add(ListTasks, self.list_tasks)

    async def call_agent(self, context: EffectContext, request: CallAgent) -> Outcome:
        """Starts a child task, and leaves the effect pending.

        This method never returns. The script that ends the child writes the child's outcome into the parent's journal.
        """
        check_json(request.task_input.input, f"The input for `{request.target}`", Reason.INVALID_INPUT)
        worker = context.worker
        planned = (
            await self._store.plan_task(worker.tenant, request.lease.task, request.target) if request.planned else None
        )
        if planned:
            # The orchestrator passes a task only its dependencies' results, so a tainted orchestrator need not taint
            # every task of its plan.
            context = context.with_taint(await self._store.starts_tainted(worker.tenant, request.lease.task, planned))
        ranked: list[str] = []
        if planned and planned.instruction and not planned.agent:
            wanted = context.actor.grant.zombie_model.with_requirements(planned.requires, planned.weights)
            ranked = [each.profile for each in (await self._selector.choice_for(context, wanted, Role.ZOMBIE)).ranking]
        facts = await self._facts(context, request, planned, ranked)
        if planned:
            context.check(facts, decisions.refuse_tasks(1, context.actor))
        elif request.planned:
            context.check(facts, Verdict.deny(f"`{request.target}` is not a task of the accepted plan."))
        else:
            context.check(facts, decisions.refuse_call(request.target, context.actor))
        child = await self._child(context, request, planned, ranked)
        if context.catalog.suspended(child.pool.owner):
            context.check(facts, decisions.suspended(child.pool.owner))
        if request.task_input.plan:
            actor = replace(
                context.actor,
                agent=str(child.pool),
                grant=child.task_config.grant,
                tasks_left=context.actor.tasks_left - 1,
            )
            context.check(facts, await decisions.confined_refuse_plan(request.task_input.plan, actor))
        parent_config = context.snapshot.task_config
        handed_over = bool(
            planned and planned.agent and not (planned.instruction or planned.for_each) and planned.input is None
        )
        child = replace(
            child,
            task_config=child.task_config.model_copy(
                update={
                    "conversation": parent_config.conversation,
                    "chat": parent_config.chat and handed_over,
                    "resent_files": [
                        path for path in parent_config.resent_files if path not in request.task_input.files
                    ],
                }
            ),
            # Only the gateway may mark a task as more than a request, so a worker's marks are removed.
            task_input=child.task_input.model_copy(
                update={"event": None, "measure": None, "recorded": [], "is_judging": False}
            ),
            tainted=child.tainted or context.actor.run.tainted,
            planned=planned.id if planned else None,
            stream_owner=(context.snapshot.stream_owner if planned else child.id) if request.stream else None,
        )
        again = None
        if tries := [digest(request.lease.task, key) for key in request.failed_tries if planned]:
            again = await self._retries.next_try(worker.tenant, context.snapshot.run, tries, request.key)
        if not await self._store.start_child(worker, request, child, await context.authorize(facts), again):
            context.check(facts, decisions.OUT_OF_TASKS)
        raise EffectPending

    async def _facts(
        self, context: EffectContext, request: CallAgent, planned: PlanTask | None, ranked: list[str]
    ) -> Facts:
        child_input = request.task_input.input
        if planned is None or planned.agent:
            name = planned.agent if planned and planned.agent else request.target
            return context.actor.facts(
                "call",
                object=target_facts(context.catalog, name, request.task_input),
                **request_facts(request.task_input),
            )
        plan = (await self._plans.facts([planned], context)).model_copy(update={"models": sorted(ranked)})
        args = child_input.get("arguments", {}) if planned.tool else child_input
        return context.actor.facts(
            "spawn",
            tool=planned.tool or "",
            args=args,
            text=as_text(args if planned.tool else child_input.get("text", "")),
            plan=plan,
            model=context.model_facts(ranked[0]) if ranked else None,
            object={"name": planned.id},
        )

    async def _child(
        self, context: EffectContext, request: CallAgent, planned: PlanTask | None, models: list[str]
    ) -> NewTask:
        catalog, actor, task = context.catalog, context.actor, request.lease.task
        # The id is derived from the journal key, so a replay finds the same child.
        id = digest(task, request.key)
        name = request.target if request.index is None else f"{request.target}[{request.index}]"
        origin = actor.child_caller()
        if planned and not planned.agent:
            callers_code = caller_wrote_code(planned) and await self._store.plan_is_callers(context.worker.tenant, task)
            grant = zombie_grant(
                actor.grant, planned, models, code_needs_yes=self._confirm_model_code and not callers_code
            )
            pool = WorkerPool(context.worker.pool.owner, Role.ZOMBIE)
            task_config = TaskConfig(grant=grant, origin=origin, turns=context.snapshot.task_config.turns)
            child = NewTask(id, pool, name, task_config, request.task_input, Budget())
        else:
            target = planned.agent if planned and planned.agent else request.target
            pool = WorkerPool.parse(target) if "/" in target else catalog.entry_pool(target)
            child = new_task(catalog, pool, id, name, request.task_input, origin, actor.grant)
        if not catalog.has(pool):
            raise HiveletError(Reason.AGENT_REMOVED, f"`{pool}` was removed during the run.")
        if origin.dry and not catalog.needs_worker(pool):
            raise HiveletError(Reason.NOT_RECORDED, f"`{pool}` is an external agent, which a dry run does not call.")
        return child

    async def list_tasks(self, context: EffectContext, request: ListTasks) -> Outcome:
        """Returns the state and the progress of each task in the run."""
        deny_zombies(context, request.op)
        view = await self._runs.view(context.worker.tenant, context.snapshot.run, tasks=True)
        tasks = view.tasks if view else []
        asking = view.asking() if view else ()
        value = [
            task.model_dump(include={"id", "parent", "name", "progress"})
            | {"agent": task.pool, "state": state_of(task.state, asks=task.id in asking)}
            for task in tasks
        ]
        taints = any(task.tainted and task.progress for task in tasks)
        return await context.record(Outcome(value=as_json(value, "The run")), taints=taints)
