"""Prints an evaluation's results, for a person or as JSON lines."""

import textwrap
from collections.abc import Iterator, Sequence

from hivelet.base.yaml.text import yaml_text
from hivelet.cli.output.text import cost, duration, print_result, table
from hivelet.evaluation.choosing import FEWEST_CASES, MARGIN, ModelVerdict
from hivelet.evaluation.results import CaseResult, Changes, Totals
from hivelet.resources.pools import Role, WorkerPool

_FIELDS = {Role.ORCHESTRATOR: "orchestrator", Role.PLANNER: "planner", Role.ZOMBIE: "zombies"}


def print_case(result: CaseResult, repeats: bool, as_json: bool) -> None:
    title = " ".join(
        filter(None, [result.name, f"#{result.repeat}" if repeats else "", result.model and f"[{result.model}]"])
    )
    spent = ", ".join(filter(None, [result.run and duration(result.seconds), cost(result.tokens, result.usd)]))
    lines = [f"{result.outcome:6}  {' '.join(title.split())}{spent and f'  ({spent})'}"]
    lines += [textwrap.indent(each, " " * 8) for each in result.problems]
    print_result(as_json, result.model_dump(mode="json", exclude={"model_callers"}), "\n".join(lines))


def _rate(totals: Totals) -> str:
    low, high = totals.interval
    return "no rate" if totals.rate is None else f"{totals.rate:.0%} ({low:.0%} to {high:.0%})"


def totals_text(totals: Totals) -> str:
    graded, spent = totals.passed + totals.failed, cost(totals.tokens, totals.usd)
    lines = [f"Passed {totals.passed} of {graded}: {_rate(totals)}, with its 95% interval."] if graded else []
    if totals.errors:
        lines.append(f"{totals.errors} of {totals.total} runs ended in an error, and count neither way.")
    judging = f" The judge cost {cost(0, totals.judge_usd)}." if totals.judge_usd else ""
    return "\n".join([*lines, f"The runs took {duration(totals.seconds)}{spent and f', and used {spent}'}.{judging}"])


def print_models(every: Sequence[Totals], unpriced: Sequence[str]) -> None:
    rows = [
        [
            *(str(each.model), f"{each.passed} of {each.passed + each.failed}", _rate(each), str(each.errors)),
            *(f"{each.tokens:,}", "unknown" if each.model in unpriced else f"${each.usd:.6f}", duration(each.seconds)),
        ]
        for each in every
    ]
    table(["MODEL", "PASSED", "RATE (95%)", "ERRORS", "TOKENS", "COST", "TIME"], rows)


def manifest_lines(model: str, results: Sequence[CaseResult]) -> str:
    """Returns the lines that give the model to each agent, and to each part of a swarm, that has called one."""
    documents: dict[str, dict[str, object]] = {}
    for pool in map(WorkerPool.parse, sorted({pool for each in results for pool in each.model_callers})):
        own = {"model": {"profile": model}}
        documents.setdefault(pool.owner, {}).update(own if pool.role is Role.AGENT else {_FIELDS[pool.role]: own})
    return "---\n".join(
        yaml_text({"kind": "Agent" if "model" in spec else "Swarm", "metadata": {"name": name}, "spec": spec})
        for name, spec in documents.items()
    )


def verdict_lines(verdict: ModelVerdict | None, lines: str) -> Iterator[str]:
    if verdict is None:
        yield "No model has passed a case, so there is none to pick."
        return
    if not lines:
        yield "The cases called no model, so there is none to pick."
        return
    if verdict.incomplete:
        names = ", ".join(f"`{name}`" for name in verdict.incomplete)
        yield f"Errors kept {names} from some cases. Run the evaluation again before you rely on this choice."
    best = "" if verdict.best == verdict.model else f", `{verdict.best}`"
    if verdict.is_proven:
        yield f"`{verdict.model}` is the cheapest model that does as well as the best{best}."
    else:
        yield f"`{verdict.model}` is the cheapest model that passed as many cases as the best{best}."
        yield (
            f"There are too few cases to tell whether it does as well: {verdict.cases} cannot rule out that it is "
            f"{MARGIN * 100:.0f} points worse than another model. That takes at least {FEWEST_CASES} cases, and more "
            "where the models differ."
        )
    if verdict.undecided:
        names = ", ".join(f"`{name}`" for name in verdict.undecided)
        yield f"Among the cheaper models, there are too few cases to tell whether {names} really does worse."
    yield f"To use `{verdict.model}`, put these lines in your manifests, and keep any `requires`:\n\n{lines}".rstrip()


def change_lines(changes: Changes) -> Iterator[str]:
    groups = {"Better": changes.better, "Worse": changes.worse, "New, and failing": changes.new_failures}
    groups["In the baseline, but not graded now"] = changes.ungraded
    for title, names in groups.items():
        yield from [f"{title} ({len(names)}): {', '.join(names)}"] if names else []
    if not any(groups.values()):
        yield "No case got better or worse than in the baseline."
    if changes.versions:
        yield f"Changed since the baseline: {', '.join(changes.versions)}."
