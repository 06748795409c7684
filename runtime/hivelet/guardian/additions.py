"""Decides whether tasks that a planner adds to a plan need a new approval."""

from collections.abc import Collection
from typing import Self

from pydantic import BaseModel

from hivelet.guardian.facts import PlanFacts
from hivelet.guardian.grants import Grant
from hivelet.guardian.verdicts import Verdict


class ApprovedRights(BaseModel, frozen=True):
    """Holds the rights and the risk that people have approved for one goal, over all its rounds."""

    tools: frozenset[str] = frozenset()
    agents: frozenset[str] = frozenset()
    models: frozenset[str] = frozenset()
    risk: float = 0

    def extended(self, plan: PlanFacts, risk: float) -> Self:
        more = {name: getattr(self, name) | set(getattr(plan, name)) for name in ("tools", "agents", "models")}
        return self.model_copy(update={**more, "risk": max(self.risk, risk)})

    def covers(self, plan: PlanFacts, risk: float) -> bool:
        return self.extended(plan, risk) == self


def for_addition(
    verdict: Verdict,
    by_rules: Verdict,
    plan: PlanFacts,
    grant: Grant,
    approved: ApprovedRights | None,
    repeatable: Collection[str],
) -> Verdict:
    """Returns the verdict on an addition, given its `verdict` as a first plan, and that of the rules alone.

    `repeatable` names the effects of earlier tasks that the addition could repeat, such as calls of tools that are not
    idempotent. An approval that a rule asks for is never waived.
    """
    if verdict.outcome == "deny" or grant.approval == "never":
        return verdict
    if grant.approval == "risky" and approved and approved.covers(plan, verdict.risk):
        verdict = by_rules
    if repeatable:
        names = ", ".join(f"`{name}`" for name in sorted(repeatable))
        message = f"Earlier tasks of this run have called {names}. The added tasks could repeat what that did."
        return verdict.asking("repeated-effects", message)
    return verdict
