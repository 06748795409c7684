"""Probes planning. The model must put jobs in a valid order, or work out the length of a schedule."""

import re
from itertools import pairwise
from random import Random

from hivelet.capabilities.probes.samples import Sample, ends_in_number

_JOBS = "audit backup build deploy design inspect label measure pack paint polish review sand ship weigh weld".split()


def _ordering(random: Random, jobs: list[str], rules: list[tuple[str, str]]) -> Sample:
    def valid(order: list[str]) -> bool:
        return sorted(order) == sorted(jobs) and all(order.index(first) < order.index(then) for first, then in rules)

    def check(text: str) -> bool:
        return valid([word for word in re.findall(r"[a-z]+", text.lower()) if word in jobs][-len(jobs) :])

    shown = list(jobs)
    while valid(shown):
        random.shuffle(shown)
    rules_text = " ".join(f"{first} must come before {then}." for first, then in random.sample(rules, len(rules)))
    return Sample(
        f"Jobs: {', '.join(shown)}.\nRules: {rules_text}\nList the jobs in an order that keeps every rule. "
        "Reply with the list alone.",
        check,
    )


def easy(random: Random) -> Sample:
    jobs = random.sample(_JOBS, 3)
    return _ordering(random, jobs, list(pairwise(jobs)))


def medium(random: Random) -> Sample:
    a, b, c, d, e, f = jobs = random.sample(_JOBS, 6)
    return _ordering(random, jobs, [(a, b), (a, c), (b, d), (c, d), (d, e), (e, f)])


def hard(random: Random) -> Sample:
    ends: dict[str, int] = {}
    lines = []
    for job in random.sample(_JOBS, 8):
        hours, after = random.randint(2, 19), random.sample(sorted(ends), 2 if len(ends) > 1 else 0)
        ends[job] = hours + max((ends[each] for each in after), default=0)
        lines.append(f"{job}: {hours} hours{', after ' + ' and '.join(after) if after else ''}")
    random.shuffle(lines)
    question = "Any number of jobs can run at once. What is the least number of hours for all of them?"
    return ends_in_number("\n".join([*lines, question]), max(ends.values()))
