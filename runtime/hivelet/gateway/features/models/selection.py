"""Decides which models a task gets, in which order, and in which capabilities each one needs reinforcement."""

from collections.abc import Mapping
from dataclasses import replace

from hivelet import limits
from hivelet.capabilities import purposes
from hivelet.capabilities.matching import Match, gaps_of, is_stronger, select_model
from hivelet.capabilities.profiles import ModelProfile, TaskProfile
from hivelet.capabilities.reasons import reason_for
from hivelet.errors import BadValue, HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.models.ports import Models
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.features.models.store import ModelStore
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import IS_SHOWN, ChooseModel
from hivelet.resources.pools import Role
from hivelet.resources.spec.choice import Candidate, Choice, ModelChoice, Scores

_ROLES = {Role.ORCHESTRATOR: purposes.ORCHESTRATING, Role.PLANNER: purposes.PLANNING}
# A model that scores below these values gets reinforcement, even if the task requires nothing.
_FLOORS = {"tool_usage": 0.5, "structured_output": 0.5}
_PLANNERS_FLOORS = {**_FLOORS, "planning": 0.5}
_CONTEXT_MARGIN = 0.1
_CHEAP_RATIO = 4
"""How many calls of a model must cost no more than one of a stronger model, for a second sample to be worth taking."""


def _task_profile(wanted: ModelChoice, role: Role) -> tuple[TaskProfile, str]:
    """Returns the requirements that the models are compared with, and a description of them for users."""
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
    # An unknown score counts as 0 in the ranking, but it is no reason to treat a model as weak.
    known = {name: needed for name, needed in needs.items() if name in match.model.capabilities}
    gaps = gaps_of(TaskProfile(known), match.model)
    # Reinforcing `context_span` takes many calls, so an estimated score or a near miss does not justify it.
    if match.model.source == "seed" or gaps.get("context_span", 0) < _CONTEXT_MARGIN:
        gaps.pop("context_span", None)
    return Candidate(profile=match.model_name, score=round(match.score, 4), gaps=Scores.of(gaps))


def _answer_checks(task: TaskProfile, model: ModelProfile, every: list[ModelProfile]) -> list[str]:
    """Returns the checks that are worth their cost. None is, unless a stronger model could be asked instead."""
    if not (stronger := [each for each in every if is_stronger(task, each, model)]):
        return []
    dearest = max(each.usd or 0 for each in stronger)
    is_cheap = model.usd is not None and dearest > 0 and model.usd * _CHEAP_RATIO <= dearest
    return ["source", "agreement"] if is_cheap else ["source"]


def _ranked(wanted: ModelChoice, role: Role, models: Mapping[str, ModelProfile]) -> Choice:
    (task, needs), prefer = _task_profile(wanted, role), wanted.prefer or "cheapest"
    ceilings = {"max_usd": wanted.max_usd_per_call, "max_seconds": wanted.max_seconds_per_call}
    # A slow cold start must not put a model over the time limit, because no later call could then lower its mean.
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
    if wanted.requires and wanted.check_answers is not False and role not in _ROLES:
        every = [match.model for match in selection.ranked]
        ranking = [
            candidate.model_copy(update={"answer_checks": _answer_checks(task, model, every) or None})
            for candidate, model in zip(ranking, every, strict=False)
        ]
    return Choice(ranking=ranking, reason=reason_for(selection, prefer, needs))


def first_choice(wanted: ModelChoice, models: Mapping[str, ModelProfile]) -> str:
    """Returns the name of the model that an Agent with this choice would get."""
    return _ranked(wanted, Role.AGENT, models).ranking[0].profile


def _effective_choice(context: EffectContext, wanted: ModelChoice) -> ModelChoice:
    """Keeps only a choice's requirements if one profile overrides all others, as with `--model`."""
    return ModelChoice(requires=wanted.requires) if context.stand_in else wanted


def _requested_choice(default: ModelChoice, request: ChooseModel) -> ModelChoice:
    if request.profile:
        return ModelChoice.model_construct(profile=request.profile)
    if request.requires is None:
        return default
    return default.model_copy(update={"profile": None, "requires": request.requires, "weights": request.weights})


def _suggested_profile(context: EffectContext, name: str | None) -> str | None:
    """Returns the profile that has this name or else serves this model, unless the manifest makes the choice."""
    profiles, grant = context.catalog.profiles, context.actor.grant
    if not name or grant.model != ModelChoice():
        return None
    allowed = [each for each in sorted(profiles) if grant.models is None or each in grant.models]
    model = name.rpartition("/")[2]
    serving = (each for each in allowed if profiles[each].model.name.rpartition("/")[2] == model)
    return name if name in allowed else next(serving, None)


class ModelSelector:
    """Ranks the models that a task may use against what the task needs."""

    def __init__(self, store: ModelStore, profiles: LiveProfiles, models: Models) -> None:
        self._store = store
        self._models = models
        self._profiles = profiles

    async def choose(self, context: EffectContext, request: ChooseModel) -> Outcome:
        """Ranks the task's models, and journals the ranking unless that may wait for the first call.

        With `request.beyond` or `request.doubted`, it ranks only the models that are stronger than the named one. The
        outcome's value is None if there are none.
        """
        actor, role = context.actor, context.worker.pool.role
        if suggested := _suggested_profile(context, request.suggested):
            request = request.model_copy(update={"profile": suggested})
        named = request.profile and (context.stand_in or request.profile)
        context.check_model(named)
        wanted = _effective_choice(context, _requested_choice(actor.grant.model, request))
        found = eligible = await self._eligible(context, wanted, actor.grant.models)
        if request.sees:
            found = {name: eligible[name] for name in await self.best_at_seeing(context, list(eligible))}
        if request.beyond is None and request.doubted is None:
            choice = _ranked(wanted, role, found)
            if len(found) < len(eligible):
                why = "The request has pictures, so only the models that can see were ranked."
                choice = choice.model_copy(update={"reason": f"{why} {choice.reason}"})
            # The task shows no choice if there was only one model, and that model needs no reinforcement.
            shown = choice if len(eligible) > 1 or choice.ranking[0].gaps.given() else None
            if request.may_defer:
                return Outcome(value=choice.plain() | {IS_SHOWN: bool(shown)})
            return await self._store.record_choice(context.worker, request, Outcome(value=choice.plain()), choice=shown)
        others = {name: each for name, each in found.items() if name not in request.left}
        if request.doubted:
            (failed, check), (task, _) = request.doubted, _task_profile(wanted, role)
            stronger = {
                name: each
                for name, each in others.items()
                if failed in found and is_stronger(task, each, found[failed])
            }
            why = f"`{failed}` {check}, so a stronger model was asked."
        elif request.beyond:
            failed, dimension = request.beyond
            score = found[failed].capabilities.get(dimension, 0) if failed in found else 1
            stronger = {name: each for name, each in others.items() if each.capabilities.get(dimension, 0) > score}
            why = f"`{failed}` kept failing at {dimension}, so a stronger model was asked."
        try:
            choice = _ranked(wanted, role, stronger)
        except HiveletError:
            return await self._store.record_choice(context.worker, request, Outcome())
        return await self._store.record_choice(
            context.worker, request, Outcome(value=choice.plain()), fallback_reason=why
        )

    async def best_at_seeing(self, context: EffectContext, names: list[str]) -> list[str]:
        """Returns the models that are known to see or, without any, those that may see, or else all of them."""
        sees = {name: (await self._models.inputs(context.catalog.profiles[name])).images for name in names}
        return [name for name in names if sees[name]] or [name for name in names if sees[name] is None] or names

    async def choice_for(
        self, context: EffectContext, wanted: ModelChoice, role: Role, granted: list[str] | None = None
    ) -> Choice:
        """Ranks the eligible models without journaling the result. `granted` limits them to those names."""
        wanted = _effective_choice(context, wanted)
        return _ranked(wanted, role, await self._eligible(context, wanted, granted))

    async def _eligible(
        self, context: EffectContext, wanted: ModelChoice, granted: list[str] | None
    ) -> dict[str, ModelProfile]:
        names = [name for name in context.eligible(wanted) if granted is None or name in granted]
        if not names:
            raise HiveletError(Reason.NO_MODEL, "Each model that the plan gave this task has been removed since.")
        priced = len(names) > 1 or wanted.max_usd_per_call is not None
        return await self._profiles.get(context.catalog, names, priced=priced)
