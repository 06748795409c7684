"""Picks the cheapest model that does as well as the best, and says whether the cases are enough to tell."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from hivelet.capabilities.intervals import wilson
from hivelet.evaluation.results import CaseResult, rates

MARGIN = 0.1
"""How far below another model's pass rate that of a model may be, and still count as doing as well."""
_Z = NormalDist().inv_cdf(0.95)
FEWEST_CASES = math.ceil(_Z**2 * (1 - MARGIN) / MARGIN)
"""The number of cases that it takes to show this, even if two models agree on every one."""


@dataclass(frozen=True)
class ModelVerdict:
    model: str
    best: str
    is_proven: bool
    """Whether the cases show, with 95% confidence, that no other model is better by more than the margin."""
    undecided: list[str]
    """The cheaper models that passed fewer cases, but that the cases do not show to be worse."""
    cases: int
    incomplete: list[str]
    """The models that an error kept from a case, so that they may be better than they seem."""


def shortfall(own: Mapping[str, float], other: Mapping[str, float]) -> tuple[float, float]:
    """Returns one-sided 95% bounds on how far one model's pass rate is below another's, from the cases that both ran.

    Only the cases on which they differ count. The Wilson intervals of the shares lost and won are combined by Zou
    and Donner's MOVER.
    """
    differences = [other[name] - rate for name, rate in own.items() if name in other]
    if not (n := len(differences)):
        return -1, 1
    lost, won = (sum(max(sign * each, 0) for each in differences) for sign in (1, -1))
    (lost_low, lost_high), (won_low, won_high), mean = wilson(lost, n, _Z), wilson(won, n, _Z), (lost - won) / n
    # A case cannot be both lost and won, so the errors of the two shares tend to add up.
    correlation = math.sqrt(lost * won / ((n - lost) * (n - won))) if lost and won else 0

    def combined(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * correlation * one * other)

    below = combined(lost / n - lost_low, won_high - won / n)
    return mean - below, mean + combined(lost_high - lost / n, won / n - won_low)


def choose(results: Sequence[CaseResult], unpriced: Collection[str]) -> ModelVerdict | None:
    """Returns None unless some model has passed a case. A model with an unknown price counts as the dearest."""
    graded = [each for each in results if each.outcome != "error" and each.model]
    by_model = {
        model: [each for each in graded if each.model == model] for model in {str(each.model) for each in graded}
    }
    shares = {model: rates(own) for model, own in by_model.items()}
    ungraded, names = {str(each.model) for each in results} - shares.keys(), {each.name for each in results}
    if not any(each.outcome == "passed" for each in graded):
        return None

    def price(model: str) -> tuple[bool, float, float, str]:
        own = by_model[model]
        return model in unpriced, fmean(each.usd for each in own), fmean(each.seconds for each in own), model

    def is_proven(model: str) -> bool:
        bounds = [shortfall(shares[model], shares[other]) for other in shares if other != model]
        return not ungraded and all(low <= 0 and high <= MARGIN for low, high in bounds)

    def ties(model: str) -> bool:
        return shares[model].keys() >= shares[best].keys() and sum(shares[model].values()) >= passes[best]

    # The best model is the one with the most passes, so that one which an outage kept from its hard cases cannot win.
    ordered, passes = sorted(shares, key=price), {model: sum(own.values()) for model, own in shares.items()}
    best = max(ordered, key=passes.__getitem__)
    chosen = next(model for model in ordered if ties(model) or is_proven(model))
    cheaper = ordered[: ordered.index(chosen)]
    undecided = [model for model in cheaper if shortfall(shares[model], shares[best])[0] <= 0]
    incomplete = sorted({*ungraded, *(model for model, own in shares.items() if own.keys() != names)})
    return ModelVerdict(chosen, best, is_proven(chosen), undecided, len(shares[chosen]), incomplete)
