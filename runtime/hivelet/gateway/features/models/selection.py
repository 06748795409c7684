"""Which models a task gets, in which order, and what their outcomes teach."""

from collections.abc import Mapping
from dataclasses import replace

from hivelet import limits
from hivelet.capabilities import purposes
from hivelet.capabilities.matching import Match, gaps_of, select_model
from hivelet.capabilities.profiles import ModelProfile, TaskProfile
from hivelet.capabilities.reasons import reason_for
from hivelet.errors import BadValue, HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.features.models.store import ModelStore
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import ChooseModel
from hivelet.resources.pools import Role
from hivelet.resources.spec.choice import Candidate, Choice, ModelChoice, Scores

_ROLES = {Role.ORCHESTRATOR: purposes.ORCHESTRATING, Role.PLANNER: purposes.PLANNING}
# Below these, a model gets help even where the task names no need.
_FLOORS = {"tool_usage": 0.5, "structured_output": 0.5}
_PLANNERS_FLOORS = {**_FLOORS, "planning": 0.5}
_CONTEXT_MARGIN = 0.1


def _task(wanted: ModelChoice, role: Role) -> tuple[TaskProfile, str]:
    """What the models are held against, and its name."""
    if wanted.requires is not None:
        base, name = TaskProfile(wanted.requires.given()), "the task's needs"
    elif role in _ROLES:
        base, name = _ROLES[role], f"the {role}'s needs"
    elif wanted.prefer and not wanted.weights:
        base, name = TaskProfile(), "a task with no needs"
    else:
        base, name = purposes.STRONGEST, "full marks, since the task names no needs"
    return TaskProfile(base.capabilities, {**base.weights, **(wanted.weights.given() if wanted.weights else {})}), name


def _candidate(match: Match, wanted: ModelChoice, role: Role) -> Candidate:
    needs = (_PLANNERS_FLOORS if role is Role.PLANNER else _FLOORS) | (wanted.requires or Scores()).given()
    # A score that nobody knows counts as 0 in the ranking, and is no reason to treat a model as weak.
    known = {name: needed for name, needed in needs.items() if name in match.model.capabilities}
    gaps = gaps_of(TaskProfile(known), match.model)
    # Closing this one drops text, so it takes more than an estimate or a near miss.
    if match.model.source == "seed" or gaps.get("context_span", 0) < _CONTEXT_MARGIN:
        gaps.pop("context_span", None)
    return Candidate(profile=match.model_name, score=round(match.score, 4), gaps=Scores.of(gaps))


def _ranked(wanted: ModelChoice, role: Role, models: Mapping[str, ModelProfile]) -> Choice:
    (task, needs), prefer = _task(wanted, role), wanted.prefer or "cheapest"
    ceilings = {"max_usd": wanted.max_usd_per_call, "max_seconds": wanted.max_seconds_per_call}
    # A cold start must not put a model over the ceiling, where no call could ever lower its mean.
    fair = [
        replace(each, seconds=min(each.seconds or 0, wanted.max_seconds_per_call))
        if wanted.max_seconds_per_call and each.metadata.get("time_is_unsure")
        else each
        for each in models.values()
    ]
    try:
        selection = select_model(task, fair, prefer=prefer, **ceilings)
    except BadValue as error:
        raise HiveletError(Reason.NO_MODEL, error.message) from None
    ranking = [_candidate(match, wanted, role) for match in selection.ranked[: limits.RANKED_MODELS]]
    return Choice(ranking=ranking, reason=reason_for(selection, prefer, needs))


def first_choice(wanted: ModelChoice, models: Mapping[str, ModelProfile]) -> str:
    """The model that an Agent would get."""
    return _ranked(wanted, Role.AGENT, models).ranking[0].profile


def _binding(context: EffectContext, wanted: ModelChoice) -> ModelChoice:
    return ModelChoice(requires=wanted.requires) if context.catalog.stand_in else wanted


def _wanted(own: ModelChoice, request: ChooseModel) -> ModelChoice:
    if request.profile:
        return ModelChoice.model_construct(profile=request.profile)
    if request.requires is None:
        return own
    return own.model_copy(update={"profile": None, "requires": request.requires, "weights": request.weights})


class ModelSelector:
    """Ranks the models that a task may use against what the task needs."""

    def __init__(self, store: ModelStore, profiles: LiveProfiles) -> None:
        self._store = store
        self._profiles = profiles

    async def choose(self, context: EffectContext, request: ChooseModel) -> Outcome:
        """With `beyond`, the value is None where no model is stronger."""
        actor, role = context.actor, context.worker.pool.role
        named = request.profile and (context.catalog.stand_in or request.profile)
        context.check_model(named)
        wanted = _binding(context, _wanted(actor.grant.model, request))
        found = await self._eligible(context, wanted, actor.grant.models)
        if request.beyond is None:
            choice = _ranked(wanted, role, found)
            # A sole model that needs no help was not chosen.
            told = choice if len(found) > 1 or choice.ranking[0].gaps.given() else None
            return await self._store.record_choice(context.worker, request, Outcome(value=choice.plain()), choice=told)
        failed, dimension = request.beyond
        score = found[failed].capabilities.get(dimension, 0) if failed in found else 1
        others = {name: each for name, each in found.items() if name not in request.left}
        stronger = {name: each for name, each in others.items() if each.capabilities.get(dimension, 0) > score}
        try:
            choice = _ranked(wanted, role, stronger)
        except HiveletError:
            return await self._store.record_choice(context.worker, request, Outcome())
        why = f"`{failed}` kept failing at {dimension}, so a stronger model was asked."
        return await self._store.record_choice(
            context.worker, request, Outcome(value=choice.plain()), fallback_reason=why
        )

    async def choice_for(
        self, context: EffectContext, wanted: ModelChoice, role: Role, granted: list[str] | None = None
    ) -> Choice:
        wanted = _binding(context, wanted)
        return _ranked(wanted, role, await self._eligible(context, wanted, granted))

    async def _eligible(
        self, context: EffectContext, wanted: ModelChoice, granted: list[str] | None
    ) -> dict[str, ModelProfile]:
        names = [name for name in context.catalog.eligible(wanted) if granted is None or name in granted]
        if not names:
            raise HiveletError(Reason.NO_MODEL, "Each model that the plan gave this task has been removed since.")
        priced = len(names) > 1 or wanted.max_usd_per_call is not None
        return await self._profiles.get(context.catalog, names, priced=priced)
