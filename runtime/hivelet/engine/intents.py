"""Which of a swarm's members a request is for, by their examples."""

from collections.abc import Mapping, Sequence

from hivelet.engine.embedding import Embedding, thresholds
from hivelet.engine.gate import Gate
from hivelet.engine.listening import for_standing_agents
from hivelet.link.findings import Matched
from hivelet.link.messages import Match
from hivelet.link.records import Outcome
from hivelet.resources.common import Skill
from hivelet.resources.profile import Embeddings
from hivelet.values import as_json


def best_two(scores: Sequence[tuple[str, float]], limits: Embeddings) -> tuple[list[tuple[str, float]], bool]:
    """From each skill's member and score: the two best members, and whether the first is sure."""
    best = sorted(dict(sorted(scores, key=lambda pair: pair[1])).items(), key=lambda pair: -pair[1])[:2]
    lead = best[0][1] - (best[1][1] if len(best) > 1 else 0)
    return best, best[0][1] >= limits.min_score and lead >= limits.margin


def _offers(gate: Gate) -> Mapping[str, list[Skill]]:
    """A member with no skill has its description for one."""
    catalog, known = gate.catalog, set(gate.catalog.names())
    above = [each.partition("/")[0] for each in gate.actor.origin_below().chain]
    return {
        name: catalog.skills(name, above) or [Skill(id=name, description=catalog.find(name).description or name)]
        for name in gate.position.brief.peers
        if name in known
    }


async def match(gate: Gate, request: Match, embedding: Embedding) -> Outcome:
    for_standing_agents(gate, "route")
    offers, best, sure = _offers(gate), list[tuple[str, float]](), False
    skills = [(name, skill) for name, own in offers.items() for skill in own]
    if compared := bool(request.text.strip()) and any(skill.examples for _, skill in skills):
        groups = [tuple(skill.examples) or (skill.description,) for _, skill in skills]
        if cosines := await embedding.likeness(gate.catalog, request.text, groups, gate):
            best, sure = best_two(
                [(name, each) for (name, _), each in zip(skills, cosines, strict=True)], thresholds(gate.catalog)
            )
            # A description can cast doubt. The thresholds were not chosen for one, so it cannot win.
            sure = sure and bool(skills[cosines.index(max(cosines))][1].examples)
    matched = Matched(
        skills={name: [each.description for each in own] for name, own in offers.items()},
        scores=best,
        sure=sure,
        failed=compared and not best,
    )
    return await gate.engine.tasks.record(gate.worker, request, Outcome(value=as_json(matched, "The members' skills")))
