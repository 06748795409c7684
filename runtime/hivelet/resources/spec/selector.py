"""Implements Kubernetes's label selector."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from hivelet.resources.base import Model, Rule


class Requirement(Model):
    key: str = Field(min_length=1, description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: list[str] = Field([], description="The values to compare the label with, for `In` and `NotIn`.")

    checks = (
        Rule(
            "(self.operator in ['In', 'NotIn']) == (size(self.values) > 0)",
            lambda given: (given["operator"] in ("In", "NotIn")) == bool(given["values"]),
            "`In` and `NotIn` need `values`, and the other operators take none.",
        ),
    )

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class Selector(Model):
    match_labels: dict[str, str] = Field({}, description="Labels that a selected resource must all have.")
    match_expressions: list[Requirement] = Field([], max_length=20, description="Conditions that must all hold.")

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            each.holds(labels) for each in self.match_expressions
        )
