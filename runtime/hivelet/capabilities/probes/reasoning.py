"""Probes reasoning, with word problems that take one step, three steps, or solving for unknowns."""

from random import Random

from hivelet.capabilities.probes.samples import NAMES, THINGS, Sample, ends_in_number


def easy(random: Random) -> Sample:
    name, thing = random.choice(NAMES), random.choice(THINGS)
    had, change = random.randint(21, 89), random.randint(3, 19)
    verb, sign = random.choice([("finds", 1), ("loses", -1), ("buys", 1), ("sells", -1)])
    problem = f"{name} has {had} {thing}s and {verb} {change}. How many does {name} have now?"
    return ends_in_number(problem, had + sign * change)


def medium(random: Random) -> Sample:
    name, thing = random.choice(NAMES), random.choice(THINGS)
    boxes, each, loose, gone = random.randint(3, 9), random.randint(6, 15), random.randint(2, 30), random.randint(2, 17)
    if random.random() < 0.5:
        problem = (
            f"{name} has {boxes} boxes of {each} {thing}s, and {loose} loose ones, and gives away {gone}. "
            "How many are left?"
        )
        return ends_in_number(problem, boxes * each + loose - gone)
    problem = (
        f"{name} buys {boxes} {thing}s at {each} euros each and a bag for {loose} euros, and pays with 200 euros. "
        "What is the change?"
    )
    return ends_in_number(problem, 200 - boxes * each - loose)


def hard(random: Random) -> Sample:
    if random.random() < 0.5:
        counts, prices = [random.randint(11, 59) for _ in range(2)], sorted(random.sample(range(3, 24), 3))
        times = random.randint(2, 4)
        counts.append(times * counts[0])
        takings = sum(count * price for count, price in zip(counts, prices, strict=True))
        problem = (
            f"A ferry charges {prices[0]} euros for a child, {prices[1]} for a student and {prices[2]} for an adult. "
            f"It carried {sum(counts)} people, with {times} times as many adults as children, "
            f"and took {takings} euros. How many students were there?"
        )
        if prices[0] + times * prices[2] == (times + 1) * prices[1]:
            # A child and its adults would pay as much as the same number of students, so several answers would fit.
            return hard(random)
        return ends_in_number(problem, counts[1])
    first, second, third = sorted(random.sample([5, 7, 9, 11, 13], 3))
    count = random.randint(60, first * second * third - 1)
    problem = (
        f"In rows of {first}, a heap of {random.choice(THINGS)}s leaves {count % first} over. "
        f"In rows of {second} it leaves {count % second}, and in rows of {third} it leaves {count % third}. "
        "What is the smallest size that the heap can have?"
    )
    return ends_in_number(problem, count)
