"""Decides which of a swarm's members a request is for, by comparing it with their example requests."""

from collections.abc import Mapping, Sequence

from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.embeddings.embedder import Embedder, thresholds
from hivelet.protocol.discovery import IntentMatch
from hivelet.resources.kinds.profile import Embeddings
from hivelet.resources.spec.common import Skill


def best_two(scores: Sequence[tuple[str, float]], limits: Embeddings) -> tuple[list[tuple[str, float]], bool]:
    """Returns the two best members with their scores, and whether the first is a confident match.

    `scores` has a member's name and a score for each skill. A member gets the score of its best skill.
    """
    best = sorted(dict(sorted(scores, key=lambda pair: pair[1])).items(), key=lambda pair: -pair[1])[:2]
    lead = best[0][1] - (best[1][1] if len(best) > 1 else 0)
    return best, best[0][1] >= limits.min_score and lead >= limits.margin


def _member_skills(context: EffectContext) -> Mapping[str, list[Skill]]:
    """Returns the skills of each member. If a member has none, its description is used as its only skill."""
    catalog, known = context.catalog, set(context.catalog.names())
    above = [each.partition("/")[0] for each in context.actor.child_caller().chain]
    return {
        name: catalog.skills(name, above) or [Skill(id=name, description=catalog.find(name).description or name)]
        for name in context.snapshot.task_config.peers
        if name in known
    }


async def match_intent(context: EffectContext, text: str, embedder: Embedder) -> IntentMatch:
    """Compares a request with the examples of each member that the swarm may call."""
    member_skills, best, sure = _member_skills(context), list[tuple[str, float]](), False
    skills = [(name, skill) for name, its_skills in member_skills.items() for skill in its_skills]
    if compared := bool(text.strip()) and any(skill.examples for _, skill in skills):
        groups = [tuple(skill.examples) or (skill.description,) for _, skill in skills]
        if cosines := await embedder.similarities(context.catalog, text, groups, context):
            best, sure = best_two(
                [(name, each) for (name, _), each in zip(skills, cosines, strict=True)], thresholds(context.catalog)
            )
            # A skill with only a description can make another match uncertain. It is never a confident match itself,
            # because the thresholds were chosen for examples.
            sure = sure and bool(skills[cosines.index(max(cosines))][1].examples)
    return IntentMatch(
        skills={name: [each.description for each in its_skills] for name, its_skills in member_skills.items()},
        scores=best,
        sure=sure,
        failed=compared and not best,
    )
