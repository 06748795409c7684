from typing import Annotated, Literal, get_args

from pydantic import Field

from hivelet import limits
from hivelet.resources.base import Model, Name, Resource, Rule, Url, condition_columns

ActionName = Literal["admit", "run", "plan", "spawn", "call", "model", "tool", "publish"]
ACTIONS: tuple[ActionName, ...] = get_args(ActionName)
SeatName = Annotated[str, Field(pattern=r"^[-a-z0-9]+(/(orchestrator|planner|zombie))?$", max_length=80)]


class Notify(Model):
    url: Url = Field(description="Gets a signed POST for each question.")


class ApprovalSpec(Model):
    groups: list[str] = Field([], description="The approver must be in one of these. The default is any approver.")
    expires_seconds: int = Field(86_400, ge=1, le=30 * 86_400, description="After this long, the answer is no.")
    allow_requester: bool = Field(False, description="Whether the run's own caller may say yes.")
    notify: Notify | None = Field(None, description="Whom to tell.")


class PolicyRule(Model):
    name: Name = Field(description="Its name in errors and in the audit log.")
    actions: list[ActionName] = Field(min_length=1, max_length=len(ACTIONS), description="What it is about.")
    agents: list[SeatName] = Field(
        [], description="The Agents and Swarms, or `SWARM/ROLE`, whose actions it binds. The default is all."
    )
    when: str | None = Field(
        None, min_length=1, max_length=limits.RULE_CHARACTERS, description="A CEL condition. The default is always."
    )
    effect: Literal["deny", "ask", "audit"] = Field(description="`audit` allows the action, and marks its record.")
    approval: ApprovalSpec | None = Field(None, description="For `ask`: who may say yes, and until when.")
    risk: float = Field(0, ge=0, le=1, description="Its score. From 0.5, a plan that it matches is risky.")
    message: str = Field("", max_length=1_000, description="What the agent, the author or the approver is told.")

    checks = (
        Rule(
            "!has(self.approval) || self.effect == 'ask'",
            lambda given: "approval" not in given or given["effect"] == "ask",
            "`approval` is for `effect: ask`. Change the effect, or remove `approval`.",
        ),
        Rule(
            "self.effect != 'ask' || !('admit' in self.actions)",
            lambda given: given["effect"] != "ask" or "admit" not in given["actions"],
            "The API server cannot wait for a person. Use `deny` or `audit` with `admit`.",
        ),
    )


class Limits(Model):
    tokens_per_day: int | None = Field(None, ge=0, le=10**12, description="The most tokens in a UTC day.")
    usd_per_day: float | None = Field(None, ge=0, le=10**6, description="The most that models may cost in a UTC day.")
    runs_per_minute: int | None = Field(None, ge=1, le=10**7, description="The most new runs in a minute.")


class PolicySpec(Model):
    rules: list[PolicyRule] = Field(
        [],
        max_length=limits.RULES,
        description="They only restrict, so their order does not matter.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    limits: Limits = Field(Limits(), description="For each namespace that the policy binds. The lowest holds.")


class PolicyResource(Resource):
    """Rules for its namespace or, in the platform's own, for every namespace."""

    kind: Literal["GuardianPolicy"]
    spec: PolicySpec = Field(description="The rules and limits.")

    plural = "guardianpolicies"
    columns = condition_columns("Ready")
