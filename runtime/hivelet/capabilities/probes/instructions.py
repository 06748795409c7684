"""Probes instruction following, with one, three or five constraints on the form of the reply."""

import re
from random import Random

from hivelet.capabilities.probes.samples import CITIES, NAMES, THINGS, Sample


def easy(random: Random) -> Sample:
    word, other = random.sample(THINGS, 2)
    demand, expected = random.choice(
        [
            (f"Reply with the word {word}", word),
            (f"Write the word {word} in capital letters", word.upper()),
            (f"Write the words {word} and {other} with a hyphen between them", f"{word}-{other}"),
        ]
    )

    def check(text: str) -> bool:
        reply = text.strip().strip(".\"'")
        return reply == expected or (expected.islower() and reply.lower() == expected)

    return Sample(f"{demand}, and nothing else.", check)


def medium(random: Random) -> Sample:
    name, thing, most = random.choice(NAMES), random.choice(THINGS), random.randint(10, 16)

    def check(text: str) -> bool:
        words = text.split()
        return text.strip().startswith(name) and thing in text.lower() and 4 <= len(words) <= most

    return Sample(
        f"Write one sentence of 4 to {most} words. Start it with {name}, and use the word {thing}. "
        "Reply with the sentence alone.",
        check,
    )


def hard(random: Random) -> Sample:
    lines, words, mark = random.randint(2, 4), random.randint(3, 6), random.choice("+>=")
    city, last = random.choice(CITIES), random.choice(THINGS)

    def check(text: str) -> bool:
        found = [line.strip() for line in text.strip().splitlines() if line.strip()]
        form = rf"{re.escape(mark)} ?[a-z'-]+( [a-z'-]+){{{words - 1}}}"
        return len(found) == lines and all(re.fullmatch(form, line) for line in found) and found[-1].endswith(last)

    return Sample(
        f"Write exactly {lines} lines about {city}. Each line starts with {mark} and then has exactly {words} words. "
        f"Use no capital letters and no punctuation. The last word of the last line is {last}. Write nothing else.",
        check,
    )
