"""Probes structured output. The model must turn prose into JSON, with no schema to constrain its reply."""

import json
from random import Random

from hivelet.base.values import Json, digest, whole_numbers
from hivelet.capabilities.probes.samples import CITIES, NAMES, THINGS, Sample
from hivelet.capabilities.replies import unfenced


def _sample(prompt: str, expected: Json) -> Sample:
    def check(text: str) -> bool:
        try:
            # The values are compared by digest, because `True == 1` in Python.
            return digest(whole_numbers(json.loads(unfenced(text)))) == digest(expected)
        except (ValueError, RecursionError):
            return False

    return Sample(f"{prompt} Reply with JSON alone.", check)


def easy(random: Random) -> Sample:
    name, age = random.choice(NAMES), random.randint(18, 90)
    asked = 'Write an object with the keys "name" (a string) and "age" (a number).'
    return _sample(f"{name} is {age} years old.\n{asked}", {"name": name, "age": age})


def medium(random: Random) -> Sample:
    name, city, items = random.choice(NAMES), random.choice(CITIES), random.sample(THINGS, 2)
    paid = random.random() < 0.5
    prose = f"{name} from {city} ordered: {', '.join(items)}. The order is {'paid' if paid else 'not paid'}."
    shape = '{"customer": {"name": string, "city": string}, "items": [string], "paid": boolean}'
    expected = {"customer": {"name": name, "city": city}, "items": items, "paid": paid}
    return _sample(f"{prose}\nWrite it in this shape: {shape}.", expected)


def hard(random: Random) -> Sample:
    things, prices, unknown = random.sample(THINGS, 3), random.sample(range(2, 99), 3), random.randrange(3)
    rows: list[Json] = [
        {"item": thing, "cents": price * 100, "stock": None if index == unknown else random.randint(2, 50)}
        for index, (thing, price) in enumerate(zip(things, prices, strict=True))
    ]
    prose = " ".join(
        f"The {row['item']} costs {row['cents'] // 100} euros"
        + (f", and {row['stock']} are in stock." if row["stock"] else ".")
        for row in rows
    )
    shape = '{"item": string, "cents": number, "stock": number or null}'
    asked = f"Write an array of {shape}, the most expensive first. An unknown stock is null."
    return _sample(f"{prose}\n{asked}", sorted(rows, key=lambda row: -row["cents"]))
