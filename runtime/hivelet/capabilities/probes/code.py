"""Probes code generation, by asking for Python functions.

A harness prints what the function returns. The expected values never enter the zombie that runs it.
"""

import math
from collections.abc import Callable
from itertools import combinations, groupby
from random import Random

from hivelet.capabilities.probes.samples import Sample

_CASES = 6
_MARK = "Returned:"
Rule = tuple[str, Callable[[list[int]], object]]


def _sample(random: Random, rule: Rule, highest: int) -> Sample:
    name, (task, solve) = random.choice(["solve", "compute", "process", "evaluate"]), rule
    cases = [[random.randint(1, highest) for _ in range(random.randint(5, 12))] for _ in range(_CASES)]
    expected = f"{_MARK} {list(map(solve, cases))}"
    return Sample(
        f"Write a Python function `{name}(numbers)`. It takes a list of positive integers, and returns {task}. "
        "Reply with the code alone.",
        lambda printed: printed.strip().endswith(expected),
        harness=f"print({_MARK!r}, [{name}(case) for case in {cases}])",
    )


def easy(random: Random) -> Sample:
    k = random.randint(2, 40)
    rules: list[Rule] = [
        (f"their sum plus {k}", lambda numbers: sum(numbers) + k),
        (f"the largest one minus {k}", lambda numbers: max(numbers) - k),
        (f"the smallest one times {k}", lambda numbers: min(numbers) * k),
        (f"a list of each one plus {k}", lambda numbers: [each + k for each in numbers]),
        (f"how many are greater than {k}", lambda numbers: sum(each > k for each in numbers)),
    ]
    return _sample(random, random.choice(rules), 50)


def medium(random: Random) -> Sample:
    k = random.randint(3, 7)
    filters: dict[str, Callable[[int], bool]] = {
        f"are divisible by {k}": lambda each: each % k == 0,
        f"are not divisible by {k}": lambda each: each % k != 0,
        f"are odd and greater than {k}": lambda each: each % 2 == 1 and each > k,
    }
    changes: dict[str, Callable[[int], int]] = {
        "squares": lambda each: each * each,
        "cubes": lambda each: each**3,
        "last digits": lambda each: each % 10,
    }
    ends: dict[str, Callable[[list[int]], object]] = {
        "the sum": sum,
        "the product (1 if there are none)": math.prod,
        "a list, largest first,": lambda values: sorted(values, reverse=True),
    }
    kept, change, end = (random.choice(list(each)) for each in (filters, changes, ends))
    task = f"{end} of the {change} of those that {kept}"
    return _sample(
        random,
        (task, lambda numbers: ends[end]([changes[change](each) for each in numbers if filters[kept](each)])),
        30,
    )


def hard(random: Random) -> Sample:
    k = random.randint(2, 4)

    def spaced(numbers: list[int]) -> int:
        best = [0] * k
        for each in numbers:
            best.append(max(best[-1], best[-k] + each))
        return best[-1]

    def stretch(numbers: list[int]) -> int:
        spans = combinations(range(len(numbers) + 1), 2)
        return max(end - start for start, end in spans if len(set(numbers[start:end])) <= k)

    def choices(numbers: list[int]) -> int:
        return sum(sum(chosen) % (k + 3) == 0 for chosen in combinations(numbers, k))

    def runs(numbers: list[int]) -> list[int]:
        return [sum(run) for _, run in groupby(numbers, lambda each: each > k)]

    rules: list[Rule] = [
        (f"the largest sum of elements whose positions are all at least {k} apart", spaced),
        (f"the length of the longest contiguous stretch with at most {k} different values", stretch),
        (f"the number of ways to choose {k} positions whose elements have a sum that is divisible by {k + 3}", choices),
        (f"a list of the sums of its runs, where a run is a longest stretch all above {k} or all not above {k}", runs),
    ]
    return _sample(random, random.choice(rules), 7)
