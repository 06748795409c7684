"""Holds the results of an evaluation, sums them up, and compares them with those of an earlier one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import ValidationError

from hivelet.capabilities.intervals import wilson
from hivelet.errors import HiveletError, Reason
from hivelet.evaluation.cases import text_of
from hivelet.protocol.base import Record
from hivelet.protocol.history import AgentVersion


class CaseResult(Record):
    """Describes one run of one case. An `error` says nothing about the agent, so it counts in no rate."""

    name: str
    model: str | None = None
    repeat: int = 1
    outcome: Literal["passed", "failed", "error"]
    problems: list[str] = []
    result: Any = None
    run: str | None = None
    seconds: float = 0
    tokens: int = 0
    usd: float = 0
    judge_usd: float = 0
    versions: list[AgentVersion] = []
    answered_by: list[str] = []
    """The profile that last answered each task."""
    model_callers: list[str] = []
    """The worker pools whose tasks called a model."""


def rates(results: Iterable[CaseResult]) -> dict[str, float]:
    """Returns the share of its runs that each case has passed. A case with only errors is left out."""
    passes = defaultdict[str, list[bool]](list)
    for each in results:
        if each.outcome != "error":
            passes[each.name].append(each.outcome == "passed")
    return {name: fmean(each) for name, each in passes.items()}


class Totals(Record):
    model: str | None
    passed: int
    failed: int
    errors: int
    total: int
    rate: float | None
    interval: tuple[float, float]
    """The 95% Wilson interval of `rate`. The repeats of a case are not independent, so they count as one sample."""
    seconds: float
    tokens: int
    usd: float
    judge_usd: float

    @classmethod
    def of(cls, results: Sequence[CaseResult], model: str | None) -> Self:
        own = [each for each in results if each.model == model]
        shares, outcomes = rates(own).values(), [each.outcome for each in own]
        return cls(
            model=model,
            passed=outcomes.count("passed"),
            failed=outcomes.count("failed"),
            errors=outcomes.count("error"),
            total=len(own),
            rate=round(fmean(shares), 4) if shares else None,
            interval=tuple(round(end, 4) for end in wilson(sum(shares), len(shares))),
            **{
                name: round(sum(vars(each)[name] for each in own), 9)
                for name in ("seconds", "tokens", "usd", "judge_usd")
            },
        )


class SavedResults(Record):
    """Holds what `--save` writes, and what `--baseline` reads."""

    format: Literal[1]
    target: str
    results: list[CaseResult]

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(text_of(file, "--baseline"))
        except ValidationError:
            raise HiveletError(Reason.INVALID_INPUT, f"{file} is not a file that `--save` wrote.") from None


@dataclass(frozen=True)
class Changes:
    """Lists the cases whose pass rate differs from the baseline's, by their names."""

    better: list[str]
    worse: list[str]
    new_failures: list[str]
    """The cases that fail, and that the baseline has no grade for."""
    ungraded: list[str]
    """The cases of the baseline that have been removed, or that ended in an error."""
    versions: list[str]
    """What has changed about each agent, such as "the instructions of `support`"."""

    @classmethod
    def of(cls, baseline: Sequence[CaseResult], results: Sequence[CaseResult]) -> Self:
        """Compares the results of one model with those of one model in the baseline."""
        before, now = rates(baseline), rates(results)
        old, new = ({each for result in side for each in result.versions} for side in (baseline, results))
        changed = {
            f"the {part} of `{version.agent}`"
            for version in new
            for part in ("code", "instructions")
            if (known := [vars(each)[part] for each in old if each.agent == version.agent])
            and vars(version)[part] not in known
        }
        models_before, models_now = (
            {each for result in side for each in result.answered_by} for side in (baseline, results)
        )
        if models_before and models_now - models_before:
            changed.add(f"the models, from {', '.join(sorted(models_before))} to {', '.join(sorted(models_now))}")
        return cls(
            better=[name for name, rate in now.items() if rate > before.get(name, 1)],
            worse=[name for name, rate in now.items() if rate < before.get(name, 0)],
            new_failures=[name for name, rate in now.items() if rate < 1 and name not in before],
            ungraded=[name for name in before if name not in now],
            versions=sorted(changed),
        )
