"""Plans and child tasks."""

import math
from contextlib import suppress
from dataclasses import replace

from hivelet.engine.briefing import standing_task
from hivelet.engine.choosing import choice_for
from hivelet.engine.gate import Gate, Waits
from hivelet.engine.outside import Models, Tools
from hivelet.engine.tool_calls import SERVER_DOWN
from hivelet.errors import HiveletError, Reason
from hivelet.guardian import decisions
from hivelet.guardian.facts import Facts, PlanFacts
from hivelet.guardian.granting import code_is_callers, zombie_grant
from hivelet.guardian.verdicts import Verdict
from hivelet.link.messages import Adopt, Call
from hivelet.link.records import Brief, Job, Outcome
from hivelet.resources.catalog import Catalog
from hivelet.resources.common import Budget
from hivelet.resources.plan import PlanTask
from hivelet.resources.seats import Role, Seat
from hivelet.resources.tools import covers, server_of
from hivelet.store.runs import NewTask
from hivelet.values import as_text, check_json, digest


def _sketch(plan: list[PlanTask]) -> PlanFacts:
    return PlanFacts(
        tasks=[task.plain() for task in plan],
        tools=sorted({tool for task in plan for tool in task.granted_tools()}),
        agents=sorted({task.agent for task in plan if task.agent}),
    )


def request_facts(job: Job) -> dict[str, object]:
    return {"args": job.input, "text": as_text(job.input.get("text", "")), "plan": _sketch(job.plan or [])}


def target_facts(catalog: Catalog, name: str, job: Job) -> dict[str, str]:
    kind = "Swarm" if name.partition("/")[0] in catalog.swarms else "Agent"
    return {"kind": kind, "name": name, "task": job.entry or ""}


async def _outline(plan: list[PlanTask], gate: Gate, tools: Tools) -> PlanFacts:
    catalog, sketch = gate.catalog, _sketch(plan)
    choices = [choice for name in sketch.agents if name in catalog.names() for choice in catalog.model_choices(name)]
    if any(task.instruction and not task.agent for task in plan):
        choices.append(gate.actor.grant.zombie_model)
    models: set[str] = set()
    for choice in choices:
        with suppress(HiveletError):
            models.update(catalog.eligible(choice))
    # A rule or a person must see each tool that a pattern stands for.
    names = {tool for tool in sketch.tools if not tool.endswith("*")}
    for pattern in set(sketch.tools) - names:
        if server := server_of(pattern, gate.actor.grant.servers):
            try:
                listed = [f"{server.name}/{name}" for name in await tools.listed(gate.actor, server)]
            except HiveletError as error:
                # A rule about a plan's tools would have to judge without knowing them.
                if error.reason not in SERVER_DOWN or gate.engine.policy(gate.catalog).reads("plan"):
                    raise
                listed = [pattern]
            names.update(tool for tool in listed if covers([pattern], tool))
    return sketch.model_copy(update={"tools": sorted(names), "models": sorted(models)})


async def _highest_cost(plan: PlanFacts, gate: Gate, models: Models) -> float:
    position, profiles = gate.position, gate.catalog.profiles
    # A member's code may name any model, and the orchestrator may sum up a plan that was not declared.
    usable = list(profiles) if plan.agents or not plan.declared else plan.models
    by_budget = math.inf if position.usd_left is None else position.usd_left
    costs = [profiles[name].cost for name in usable]
    if all(cost and not (cost.input_per_million or cost.output_per_million) for cost in costs):
        return 0.0
    if position.tokens_left is None:
        return by_budget
    prices = [await models.highest_price(profiles[name]) for name in usable]
    known = [price for price in prices if price is not None]
    return min(by_budget, position.tokens_left * max(known)) if len(known) == len(prices) else by_budget


async def adopt(gate: Gate, request: Adopt, models: Models, tools: Tools) -> Outcome:
    task, tasks = request.lease.task, gate.engine.tasks
    job = await tasks.job(gate.worker.tenant, task)
    declared = task == gate.position.run and job.plan == request.plan
    if refusal := gate.closed or await decisions.confined_refuse_plan(request.plan, gate.actor):
        gate.refuse(gate.actor.facts("plan", plan=_sketch(request.plan)), refusal)
    plan = (await _outline(request.plan, gate, tools)).model_copy(update={"declared": declared})
    plan = plan.model_copy(update={"max_usd": await _highest_cost(plan, gate, models)})
    record = await gate.clear(gate.actor.facts("plan", **request_facts(job) | {"plan": plan}))
    return await tasks.record(gate.worker, request, Outcome(), plan=request.plan, callers_plan=declared, audit=record)


async def call(gate: Gate, request: Call, models: Models, tools: Tools) -> Outcome:
    """It never returns: the child's end writes the answer."""
    check_json(request.job.input, f"The input for `{request.target}`", Reason.INVALID_INPUT)
    tasks, worker = gate.engine.tasks, gate.worker
    planned = await tasks.planned(worker.tenant, request.lease.task, request.target) if request.planned else None
    if planned:
        # The orchestrator hands a task only its dependencies' results, so its own taint need not spread to all.
        gate = gate.with_taint(await tasks.starts_tainted(worker, request.lease.task, planned))
    ranked: list[str] = []
    if planned and planned.instruction and not planned.agent:
        wanted = gate.actor.grant.zombie_model.needing(planned.requires, planned.weights)
        ranked = [each.profile for each in (await choice_for(gate, models, wanted, Role.ZOMBIE)).ranking]
    facts = await _facts(gate, request, planned, ranked, tools)
    if planned:
        gate.refuse(facts, decisions.refuse_tasks(1, gate.actor))
    elif request.planned:
        gate.refuse(facts, Verdict.deny(f"`{request.target}` is no task of the accepted plan."))
    else:
        gate.refuse(facts, decisions.refuse_call(request.target, gate.actor))
    child = await _child(gate, request, planned, ranked)
    if gate.catalog.suspended(child.seat.owner):
        gate.refuse(facts, decisions.suspended(child.seat.owner))
    if request.job.plan:
        actor = replace(
            gate.actor, agent=str(child.seat), grant=child.brief.grant, tasks_left=gate.actor.tasks_left - 1
        )
        gate.refuse(facts, await decisions.confined_refuse_plan(request.job.plan, actor))
    own = gate.position.brief
    handed_over = bool(
        planned and planned.agent and not (planned.instruction or planned.for_each) and planned.input is None
    )
    child = replace(
        child,
        brief=child.brief.model_copy(update={"conversation": own.conversation, "chat": own.chat and handed_over}),
        # Only the gateway says what is an event or a measurement.
        job=child.job.model_copy(update={"event": None, "measure": None}),
        tainted=child.tainted or gate.actor.run.tainted,
        planned=planned.id if planned else None,
        voice=(gate.position.voice if planned else child.id) if request.stream else None,
    )
    if not await tasks.spawn(worker, request, child, await gate.clear(facts)):
        gate.refuse(facts, decisions.OUT_OF_TASKS)
    raise Waits


async def _facts(gate: Gate, request: Call, planned: PlanTask | None, ranked: list[str], tools: Tools) -> Facts:
    given = request.job.input
    if planned is None or planned.agent:
        name = planned.agent if planned and planned.agent else request.target
        return gate.actor.facts(
            "call", object=target_facts(gate.catalog, name, request.job), **request_facts(request.job)
        )
    plan = (await _outline([planned], gate, tools)).model_copy(update={"models": sorted(ranked)})
    args = given.get("arguments", {}) if planned.tool else given
    return gate.actor.facts(
        "spawn",
        tool=planned.tool or "",
        args=args,
        text=as_text(args if planned.tool else given.get("text", "")),
        plan=plan,
        model=gate.model_facts(ranked[0]) if ranked else None,
        object={"name": planned.id},
    )


async def _child(gate: Gate, request: Call, planned: PlanTask | None, models: list[str]) -> NewTask:
    catalog, actor, task = gate.catalog, gate.actor, request.lease.task
    # The id follows from the journal key, so a replay finds the same child.
    id = digest(task, request.key)
    name = request.target if request.index is None else f"{request.target}[{request.index}]"
    origin = actor.origin_below()
    if planned and not planned.agent:
        own = code_is_callers(planned) and await gate.engine.tasks.plan_is_callers(gate.worker.tenant, task)
        grant = zombie_grant(
            actor.grant, planned, models, code_needs_yes=gate.engine.config.confirm_model_code and not own
        )
        seat = Seat(gate.worker.seat.owner, Role.ZOMBIE)
        child = NewTask(id, seat, name, Brief(grant=grant, origin=origin), request.job, Budget())
    else:
        target = planned.agent if planned and planned.agent else request.target
        seat = Seat.parse(target) if "/" in target else catalog.front(target)
        child = standing_task(catalog, seat, id, name, request.job, origin, actor.grant)
    if not catalog.has(seat):
        raise HiveletError(Reason.AGENT_REMOVED, f"`{seat}` was removed during the run.")
    return child
