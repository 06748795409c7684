"""What the guardian says about an action."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from hivelet.errors import Reason
from hivelet.guardian.grants import CallerInfo
from hivelet.resources.kinds.policy import ApprovalSpec


class ApprovalRequirement(BaseModel, frozen=True):
    """One yes that an action waits for."""

    rule: str
    message: str
    approval: ApprovalSpec

    def refuses(self, person: CallerInfo, requester: str) -> str | None:
        """Why this person's yes would not count."""
        if self.approval.groups and set(self.approval.groups).isdisjoint(person.groups):
            return f"`{self.rule}` needs someone in {' or '.join(self.approval.groups)}."
        if person.name == requester and not self.approval.allow_requester:
            return f"`{self.rule}` needs someone other than the run's own caller."
        return None


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["allow", "deny", "ask"] = "allow"
    rules: tuple[str, ...] = ()
    """Those that matched."""
    risk: float = 0
    reason: str = ""
    message: str = ""
    needs: tuple[ApprovalRequirement, ...] = ()
    undecided: tuple[str, ...] = ()
    """Those of `rules` that could not be evaluated."""

    @classmethod
    def deny(cls, message: str, reason: str = Reason.DENIED, rule: str = "grant") -> Self:
        return cls("deny", (rule,), 1, str(reason), message)

    def without_asking(self, what: str) -> "Verdict":
        """What `ask` comes to for something that cannot wait."""
        rule = self.needs[0].rule
        return Verdict.deny(f"`{rule}` asks for a yes, and {what} cannot wait.", rule=rule)

    def asking(self, rule: str, message: str) -> "Verdict":
        """With one more need, which any approver can meet, the run's caller too."""
        need = ApprovalRequirement(rule=rule, message=message, approval=ApprovalSpec(allowRequester=True))
        return Verdict("ask", (*self.rules, rule), self.risk, needs=(*self.needs, need))
