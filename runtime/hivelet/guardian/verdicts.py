"""Defines the guardian's verdict on an action."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from hivelet.errors import Reason
from hivelet.guardian.grants import CallerInfo
from hivelet.resources.kinds.policy import ApprovalSpec


class ApprovalRequirement(BaseModel, frozen=True):
    """Describes one approval that an action must wait for."""

    rule: str
    message: str
    approval: ApprovalSpec

    def refuses(self, person: CallerInfo, requester: str) -> str | None:
        """Returns why this person's approval would not count, or None if it would."""
        if self.approval.groups and set(self.approval.groups).isdisjoint(person.groups):
            return f"The rule `{self.rule}` needs approval from someone in {' or '.join(self.approval.groups)}."
        if person.name == requester and not self.approval.allow_requester:
            return f"The rule `{self.rule}` needs approval from someone other than the run's own caller."
        return None


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["allow", "deny", "ask"] = "allow"
    rules: tuple[str, ...] = ()
    """The names of the rules that matched."""
    risk: float = 0
    reason: str = ""
    message: str = ""
    needs: tuple[ApprovalRequirement, ...] = ()
    """The approvals that the action must wait for, if the outcome is `ask`."""
    undecided: tuple[str, ...] = ()
    """The names in `rules` whose conditions could not be evaluated."""

    @classmethod
    def deny(cls, message: str, reason: str = Reason.DENIED, rule: str = "grant") -> Self:
        return cls("deny", (rule,), 1, str(reason), message)

    def without_asking(self, what: str) -> "Verdict":
        """Turns an `ask` verdict into a denial, for an action that cannot wait. `what` names it in the message."""
        rule = self.needs[0].rule
        return Verdict.deny(f"`{rule}` requires approval, and {what} cannot wait for it.", rule=rule)

    def asking(self, rule: str, message: str) -> "Verdict":
        """Returns a verdict that requires one more approval. Any approver may give it, even the run's caller."""
        requirement = ApprovalRequirement(rule=rule, message=message, approval=ApprovalSpec(allowRequester=True))
        return Verdict("ask", (*self.rules, rule), self.risk, needs=(*self.needs, requirement))
