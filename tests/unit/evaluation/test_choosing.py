"""Picking a model from its results."""

from random import Random

import pytest

from hivelet.evaluation.choosing import FEWEST_CASES, MARGIN, choose
from hivelet.evaluation.results import CaseResult

OUTCOMES = {"p": "passed", "f": "failed", "e": "error"}


def results(**marks):
    """The models get dearer from first to last."""
    return [
        CaseResult(name=str(n), model=model, outcome=OUTCOMES[mark], usd=price)
        for price, (model, own) in enumerate(marks.items())
        for n, mark in enumerate(own)
    ]


@pytest.mark.parametrize(
    ("cheap", "dear", "verdict"),
    [
        ("p" * FEWEST_CASES, "p" * FEWEST_CASES, ("cheap", True, [])),
        ("p" * (FEWEST_CASES - 1), "p" * (FEWEST_CASES - 1), ("cheap", False, [])),
        ("ppf", "ppp", ("dear", False, ["cheap"])),
        ("f" * 10 + "p" * 20, "p" * 30, ("dear", True, [])),
        ("f" + "p" * 99, "p" * 100, ("cheap", True, [])),
        ("pp" + "e" * 28, "p" * 29 + "f", ("dear", False, ["cheap"])),
    ],
)
def test_the_cheapest_model_that_does_as_well_is_picked(cheap, dear, verdict):
    found = choose(results(cheap=cheap, dear=dear), [])
    assert (found.model, found.is_proven, found.undecided) == verdict


def test_an_unknown_price_is_not_a_low_one_and_no_pass_is_no_choice():
    assert choose(results(unpriced="pp", priced="pp"), ["unpriced"]).model == "priced"
    assert choose(results(a="ff", b="ee"), []) is None


def test_a_model_that_is_worse_by_the_margin_is_rarely_called_proven():
    draw, wrong = Random(0), 0
    for _ in range(300):
        cheap, dear = ("".join("fp"[draw.random() < rate] for _ in range(40)) for rate in (0.9 - MARGIN, 0.9))
        found = choose(results(cheap=cheap, dear=dear), [])
        wrong += found.model == "cheap" and found.is_proven
    assert wrong <= 15
