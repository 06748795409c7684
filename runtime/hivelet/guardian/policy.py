"""Combines all the rules and limits that apply to one namespace, and judges actions by them."""

import math
from collections.abc import Collection, Mapping, Sized
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Self

import yaml
from pydantic import BaseModel

from hivelet.base.checkers import TooCostly, confined
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.errors import Reason
from hivelet.guardian.conditions import evaluated, is_linear, variables
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import ApprovalRequirement, Verdict
from hivelet.resources.kinds.policy import (
    ACTIONS,
    ActionName,
    ApprovalSpec,
    Limits,
    PolicyResource,
    PolicyRule,
    PolicySpec,
)

# Rules are evaluated in this process if their length, the size of the facts, and the product of the two are within
# these three limits. Such an evaluation takes a few milliseconds at worst.
_QUICK_CHARACTERS, _QUICK_SIZE, _QUICK_WORK = 10_000, 100_000, 5_000_000
_ITEM_SIZE = 20
"""The number of characters that an item of a list or a map counts as, in the size of the facts."""


@cache
def baseline() -> PolicySpec:
    """Returns the built-in policy, which applies to every namespace."""
    return PolicySpec.model_validate(yaml.safe_load((files(__package__) / "baseline.yaml").read_text()))


def unreadable() -> PolicySpec:
    """Returns the replacement for a stored policy that does not parse.

    It denies every action except `admit`, because nobody knows what the stored policy would have denied.
    """
    actions: list[ActionName] = [action for action in ACTIONS if action != "admit"]
    message = "This GuardianPolicy is not valid. Fix or delete it."
    return PolicySpec(rules=[PolicyRule(name="invalid", actions=actions, effect="deny", risk=1, message=message)])


def _lowest(policies: Mapping[str, PolicySpec]) -> dict[str, tuple[float, str]]:
    """Returns the lowest value of each limit, with the policy that sets it."""
    given = {policy: spec.limits.plain() for policy, spec in policies.items()}
    names = {name for each in given.values() for name in each}
    return {name: min((each[name], policy) for policy, each in given.items() if name in each) for name in names}


@cache
def _built_in() -> frozenset[str]:
    return frozenset(rule.when or "true" for rule in baseline().rules) | {"true"}


@dataclass(frozen=True)
class _Sources:
    """Holds the conditions that apply to one action, with what is needed to estimate their cost."""

    all: tuple[str, ...]
    variables: frozenset[str]
    characters: float
    """The total length of the conditions that tenants wrote. It is infinite if the work of one is not linear."""

    def are_quick_on(self, seen: Mapping[str, Json]) -> bool:
        room = min(_QUICK_WORK / self.characters, _QUICK_SIZE) if self.characters else _QUICK_SIZE
        pending: list[Json] = [seen]
        for each in pending:
            room -= len(each) * (1 if isinstance(each, str) else _ITEM_SIZE) if isinstance(each, Sized) else 0
            if room < 0:
                return False
            if isinstance(each, dict | list):
                pending += [*each, *each.values()] if isinstance(each, dict) else each
        return True


@lru_cache(maxsize=1_000)
def _sources(sources: tuple[str, ...]) -> _Sources:
    own = [each for each in sources if each not in _built_in()]
    characters: float = sum(map(len, own))
    if characters > _QUICK_CHARACTERS:
        return _Sources(sources, frozenset(Facts.model_fields), math.inf)
    read = frozenset().union(*map(variables, sources))
    return _Sources(sources, read, characters if all(map(is_linear, own)) else math.inf)


def _seen(facts: Facts, names: Collection[str]) -> dict[str, Json]:
    """Returns only the named variables as JSON, because converting a large variable is most of the work."""
    given = {name: getattr(facts, name) for name in names}
    return {name: each.model_dump() if isinstance(each, BaseModel) else each for name, each in given.items()}


class Policy:
    """Holds the rules of the built-in policy and of the given policies, and the lowest of their limits."""

    def __init__(self, policies: Mapping[str, PolicySpec]) -> None:
        named = [
            (f"{policy}/{rule.name}", rule)
            for policy, spec in sorted({"baseline": baseline(), **policies}.items())
            for rule in spec.rules
        ]
        self._rules = {action: [each for each in named if action in each[1].actions] for action in ACTIONS}
        lowest = _lowest(policies)
        self.limits = Limits.model_validate({name: value for name, (value, _) in lowest.items()})
        self.limit_sources = {name: policy for name, (_, policy) in lowest.items()}

    @classmethod
    def for_writing(cls, policy: PolicyResource, policies: Mapping[str, PolicySpec]) -> Self:
        """Returns the rules that judge a change to `policy`.

        Its own rules are left out, so a wrong one can be fixed.
        """
        return cls({name: spec for name, spec in policies.items() if name != f"{policy.namespace}/{policy.name}"})

    def reads(self, variable: str) -> bool:
        """Returns whether any rule's condition may depend on the variable."""
        return any(variable in (rule.when or "") for rules in self._rules.values() for _, rule in rules)

    def _applicable(self, facts: Facts) -> tuple[list[tuple[str, PolicyRule]], _Sources]:
        names = {facts.agent, facts.agent.partition("/")[0]}
        rules = [each for each in self._rules[facts.action] if not each[1].agents or names & set(each[1].agents)]
        return rules, _sources(tuple(rule.when or "true" for _, rule in rules))

    def judge(self, facts: Facts) -> Verdict:
        """Returns a verdict with the strictest effect of the matching rules. A rule that cannot be evaluated denies.

        Nothing limits the rules' work, so a process that serves several tenants must call `confined_judge` instead.
        """
        rules, sources = self._applicable(facts)
        return self._verdict(rules, evaluated(sources.all, _seen(facts, sources.variables)))

    async def confined_judge(self, facts: Facts) -> Verdict:
        """Works like `judge`, but evaluates rules that may take long in a child process.

        The action is denied if the rules exceed that process's limits.
        """
        rules, sources = self._applicable(facts)
        seen = _seen(facts, sources.variables)
        if sources.are_quick_on(seen):
            found = evaluated(sources.all, seen)
        else:
            try:
                found = await confined(facts.run.namespace, evaluated, sources.all, seen)
            except TooCostly as error:
                own = [name for name, rule in rules if rule.when and rule.when not in _built_in()]
                names = tuple(name for name, rule in rules if not is_linear(rule.when or "") and name in own) or tuple(
                    own
                )
                listed = ", ".join(f"`{name}`" for name in names[:10]) or "a rule"
                message = f"The rules cannot be evaluated, and so they deny: {error}. Simplify {listed}."
                return Verdict("deny", names, 0, Reason.DENIED.value, message, undecided=names)
        await yield_if_slow()
        return self._verdict(rules, found)

    def _verdict(self, applicable: list[tuple[str, PolicyRule]], found: Mapping[int, str | None]) -> Verdict:
        matched = [applicable[index] for index in found]
        refusals, undecided = [], []
        for (name, rule), cause in zip(matched, found.values(), strict=True):
            if cause is not None:
                undecided.append(name)
                refusals.append(f"The rule `{name}` cannot be evaluated, and so it denies: {cause}.")
            elif rule.effect == "deny":
                refusals.append(f"{rule.message or 'This is not allowed.'} (rule `{name}`)")
        rules, risk = tuple(name for name, _ in matched), max((rule.risk for _, rule in matched), default=0)
        if refusals:
            return Verdict("deny", rules, risk, Reason.DENIED.value, " ".join(refusals), undecided=tuple(undecided))
        requirements = tuple(
            ApprovalRequirement(rule=name, message=rule.message, approval=rule.approval or ApprovalSpec())
            for name, rule in matched
            if rule.effect == "ask"
        )
        return Verdict("ask" if requirements else "allow", rules, risk, needs=requirements)
