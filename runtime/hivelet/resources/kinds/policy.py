"""Defines the GuardianPolicy kind."""

from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from pydantic import Field

from hivelet import limits
from hivelet.resources.base import Column, Model, Name, Resource, Rule, Url, condition_columns
from hivelet.resources.spec.selector import Selector

ActionName = Literal["admit", "run", "plan", "spawn", "call", "model", "tool", "publish"]
ACTIONS: tuple[ActionName, ...] = get_args(ActionName)
PoolName = Annotated[str, Field(pattern=r"^[-a-z0-9]+(/(orchestrator|planner|zombie))?$", max_length=80)]


class Notify(Model):
    url: Url = Field(description="The URL that receives a signed POST for each approval request.")


class ApprovalSpec(Model):
    groups: list[str] = Field(
        [], description="The approver must be in one of these groups. By default, any approver is accepted."
    )
    expires_seconds: int = Field(
        86_400,
        ge=1,
        le=30 * 86_400,
        description="The number of seconds after which an unanswered request counts as denied.",
    )
    allow_requester: bool = Field(False, description="Whether the caller who started the run may approve.")
    notify: Notify | None = Field(None, description="A webhook to notify of each approval request.")


class PolicyRule(Model):
    name: Name = Field(description="The rule's name, which appears in errors and in the audit log.")
    actions: list[ActionName] = Field(
        min_length=1, max_length=len(ACTIONS), description="The kinds of action that the rule applies to."
    )
    agents: list[PoolName] = Field(
        [], description="The Agents, Swarms or `SWARM/ROLE`s whose actions the rule applies to. The default is all."
    )
    when: str | None = Field(
        None,
        min_length=1,
        max_length=limits.RULE_CHARACTERS,
        description="A CEL expression. The rule matches when it is true. A rule without `when` always matches.",
    )
    effect: Literal["deny", "ask", "audit"] = Field(
        description="What happens to a matching action. `deny` refuses it, `ask` holds it for approval, and `audit` "
        "allows it and marks its audit record."
    )
    approval: ApprovalSpec | None = Field(
        None, description="For `effect: ask`, who may approve and how long the request stays open."
    )
    risk: float = Field(
        0,
        ge=0,
        le=1,
        description="A score from 0 to 1. A plan counts as risky if it matches a rule whose risk is 0.5 or more.",
    )
    message: str = Field(
        "", max_length=1_000, description="The explanation that the agent, the manifest's author or the approver sees."
    )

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
    tokens_per_day: int | None = Field(
        None, ge=0, le=10**12, description="The maximum number of tokens that model calls may use in a UTC day."
    )
    usd_per_day: float | None = Field(
        None, ge=0, le=10**6, description="The maximum cost of model calls in a UTC day, in US dollars."
    )
    usd_per_month: float | None = Field(
        None, ge=0, le=10**6, description="The maximum cost of model calls in a UTC calendar month, in US dollars."
    )
    runs_per_minute: int | None = Field(None, ge=1, le=10**7, description="The maximum number of new runs in a minute.")


class PolicySpec(Model):
    namespace_selector: Selector | None = Field(
        None,
        description="For a policy in the chart's namespace, selects by label the namespaces that it applies to. The "
        "default is all of them.",
    )
    rules: list[PolicyRule] = Field(
        [],
        max_length=limits.RULES,
        description="The policy's rules. A rule can only restrict, so their order does not matter.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    limits: Limits = Field(
        Limits(),
        description="Limits on the total use of each namespace that the policy applies to. If several policies set a "
        "limit, the lowest value applies.",
    )

    def applies_to(self, namespace_labels: Mapping[str, str]) -> bool:
        return self.namespace_selector is None or self.namespace_selector.selects(namespace_labels)


class PolicyResource(Resource):
    """A GuardianPolicy holds rules for its namespace. In the platform's namespace, it applies to the others too."""

    kind: Literal["GuardianPolicy"]
    spec: PolicySpec = Field(description="The rules and limits.")

    plural = "guardianpolicies"
    columns = (
        *condition_columns("Ready"),
        Column("Tokens/day", ".spec.limits.tokensPerDay", "integer"),
        Column("USD/day", ".spec.limits.usdPerDay", "number"),
        Column("USD/month", ".spec.limits.usdPerMonth", "number"),
    )
