"""All the rules and limits that bind one namespace."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Self

import yaml

from hivelet.errors import Reason
from hivelet.guardian.conditions import Conditions, Undecidable
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Need, Verdict
from hivelet.resources.policy import ACTIONS, ActionName, Approval, GuardianPolicy, Limits, PolicyRule, PolicySpec


@cache
def baseline() -> PolicySpec:
    return PolicySpec.model_validate(yaml.safe_load((files(__package__) / "baseline.yaml").read_text()))


def unreadable() -> PolicySpec:
    """Stands in for a stored policy that does not parse: nobody knows what it would have denied."""
    actions: list[ActionName] = [action for action in ACTIONS if action != "admit"]
    message = "This GuardianPolicy is not valid. Mend or delete it."
    return PolicySpec(rules=[PolicyRule(name="invalid", actions=actions, effect="deny", risk=1, message=message)])


def _lowest(limits: Iterable[Limits]) -> Limits:
    given = [each.plain() for each in limits]
    names = {name for each in given for name in each}
    return Limits.model_validate({name: min(each[name] for each in given if name in each) for name in names})


class Policy:
    def __init__(self, policies: Mapping[str, PolicySpec]) -> None:
        named = [
            (f"{policy}/{rule.name}", rule)
            for policy, spec in sorted({"baseline": baseline(), **policies}.items())
            for rule in spec.rules
        ]
        self._rules = {action: [each for each in named if action in each[1].actions] for action in ACTIONS}
        self.limits = _lowest(spec.limits for spec in policies.values())

    @classmethod
    def for_writing(cls, policy: GuardianPolicy, policies: Mapping[str, PolicySpec]) -> Self:
        """A policy does not judge itself, so that a wrong rule can be mended."""
        return cls({name: spec for name, spec in policies.items() if name != f"{policy.namespace}/{policy.name}"})

    def reads(self, variable: str) -> bool:
        """Whether any rule's condition may depend on it."""
        return any(variable in (rule.when or "") for rules in self._rules.values() for _, rule in rules)

    def judge(self, facts: Facts) -> Verdict:
        """The strictest effect of the matching rules. A rule that cannot be evaluated denies."""
        names = {facts.agent, facts.agent.partition("/")[0]}
        conditions = Conditions(facts)
        matched: list[tuple[str, PolicyRule]] = []
        refusals, undecided = [], []
        binding = [each for each in self._rules[facts.action] if not each[1].agents or names & set(each[1].agents)]
        for index in conditions.not_false(tuple(rule.when or "true" for _, rule in binding)):
            name, rule = binding[index]
            try:
                if rule.when and not conditions.holds(rule.when):
                    continue
                if rule.effect == "deny":
                    refusals.append(f"{rule.message or 'This is not allowed.'} (rule `{name}`)")
            except Undecidable as error:
                undecided.append(name)
                refusals.append(f"The rule `{name}` cannot be evaluated, and so it denies: {str(error)[:200]}.")
            matched.append((name, rule))
        rules, risk = tuple(name for name, _ in matched), max((rule.risk for _, rule in matched), default=0)
        if refusals:
            return Verdict("deny", rules, risk, Reason.DENIED.value, " ".join(refusals), undecided=tuple(undecided))
        needs = tuple(
            Need(rule=name, message=rule.message, approval=rule.approval or Approval())
            for name, rule in matched
            if rule.effect == "ask"
        )
        return Verdict("ask" if needs else "allow", rules, risk, needs=needs)
