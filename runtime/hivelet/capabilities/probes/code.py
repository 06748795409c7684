"""Probes code generation, by asking for Python functions.

A harness prints what the function returns. The expected values never enter the zombie that runs it.
"""

import math
from collections.abc import Callable
from itertools import accumulate, combinations, groupby, pairwise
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
    """Asks for one expression."""
    k = random.randint(2, 9)
    rules: list[Rule] = [
        (f"their sum plus {k}", lambda numbers: sum(numbers) + k),
        (f"the smallest one times {k}", lambda numbers: min(numbers) * k),
        (f"how many are greater than {k}", lambda numbers: sum(each > k for each in numbers)),
        (f"a list of those that are not divisible by {k}", lambda numbers: [each for each in numbers if each % k]),
        ("the largest one minus the smallest one", lambda numbers: max(numbers) - min(numbers)),
        ("the sum of the squares of the even ones", lambda numbers: sum(n * n for n in numbers if n % 2 == 0)),
        ("how many different values it has", lambda numbers: len(set(numbers))),
        ("the first one times the last one", lambda numbers: numbers[0] * numbers[-1]),
    ]
    return _sample(random, random.choice(rules), 20)


def medium(random: Random) -> Sample:
    """Asks for a short loop, or for two operations in a row. Each rule needs another idea."""
    k = random.randint(2, 4)
    rules: list[Rule] = [
        ("a list of its running totals", lambda numbers: list(accumulate(numbers))),
        ("the list without repeats, in the order of first appearance", lambda numbers: list(dict.fromkeys(numbers))),
        (f"the sum of the {k} largest ones", lambda numbers: sum(sorted(numbers)[-k:])),
        (f"the list rotated to the left by {k} places", lambda numbers: numbers[k:] + numbers[:k]),
        ("a list of each one minus the one before it", lambda numbers: [b - a for a, b in pairwise(numbers)]),
        ("the sum of all their digits", lambda numbers: sum(map(int, "".join(map(str, numbers))))),
        ("the index of the first largest one", lambda numbers: numbers.index(max(numbers))),
        ("the product of the odd ones, or 1 if there are none", lambda numbers: math.prod(n for n in numbers if n % 2)),
        ("a list of those that occur only once", lambda numbers: [n for n in numbers if numbers.count(n) == 1]),
        ("a list of the even ones followed by the odd ones", lambda numbers: sorted(numbers, key=lambda n: n % 2)),
    ]
    return _sample(random, random.choice(rules), 20)


def hard(random: Random) -> Sample:
    """Asks for a small algorithm."""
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

    def rising(numbers: list[int]) -> int:
        return max(
            accumulate(pairwise(numbers), lambda length, pair: length + 1 if pair[0] < pair[1] else 1, initial=1)
        )

    def gain(numbers: list[int]) -> int:
        return max(0, *(later - earlier for earlier, later in combinations(numbers, 2)))

    def smaller(numbers: list[int]) -> list[int]:
        return [sum(later < each for later in numbers[index:]) for index, each in enumerate(numbers)]

    def commonest(numbers: list[int]) -> int:
        return max(sorted(numbers), key=numbers.count)

    rules: list[Rule] = [
        (f"the largest sum of elements whose positions are all at least {k} apart", spaced),
        (f"the length of the longest contiguous stretch with at most {k} different values", stretch),
        (f"the number of ways to choose {k} positions whose elements have a sum that is divisible by {k + 3}", choices),
        (f"a list of the sums of its runs, where a run is a longest stretch all above {k} or all not above {k}", runs),
        ("the length of the longest contiguous stretch that strictly increases", rising),
        ("the largest gain from buying at one position and selling at a later one, or 0", gain),
        ("a list of the number of smaller elements to the right of each element", smaller),
        ("its most frequent value, and the smallest such value if there is a tie", commonest),
    ]
    return _sample(random, random.choice(rules), 7)
