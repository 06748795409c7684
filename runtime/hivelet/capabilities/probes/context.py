"""Probes context span.

The model must find one fact in about 300 or 1,500 tokens, or two linked facts in about 4,000.
"""

import re
from random import Random

from hivelet.capabilities.probes.samples import THINGS, TRAITS, Sample

_QUESTIONS = 10


def _sample(random: Random, question: int, size: int, *, linked: bool) -> Sample:
    things = random.sample([f"{trait} {thing}" for trait in TRAITS for thing in THINGS], size)
    codes = dict(zip(things, random.sample(range(1_000, 10_000), size), strict=True))
    lines = {thing: f"The {thing} has the code {code}." for thing, code in codes.items()}
    # The things that are asked for are spread evenly, from the text's start to its end.
    asked = [things[place * (size - 1) // (_QUESTIONS - 1)] for place in range(_QUESTIONS)]
    if linked:
        others = random.sample([thing for thing in things if thing not in asked], _QUESTIONS)
        for thing, other in zip(asked, others, strict=True):
            lines[thing], codes[thing] = f"The {thing} has the same code as the {other}.", codes[other]
    thing = random.sample(asked, _QUESTIONS)[question]
    return Sample(
        "\n".join([*lines.values(), "", f"What is the code of the {thing}? Reply with its four digits."]),
        lambda text: set(re.findall(r"\d{4,}", text)) == {str(codes[thing])},
    )


def easy(random: Random, question: int) -> Sample:
    return _sample(random, question, 25, linked=False)


def medium(random: Random, question: int) -> Sample:
    return _sample(random, question, 120, linked=False)


def hard(random: Random, question: int) -> Sample:
    return _sample(random, question, 310, linked=True)
