"""Probes structured output. The model must put the right values from a text into JSON, under a schema.

Each probe has several kinds of text. With only one, a model's habit with that wording would decide its whole score.
"""

import json
from random import Random

from hivelet.base.values import Json, digest, whole_numbers
from hivelet.capabilities.probes.samples import CITIES, NAMES, THINGS, Sample
from hivelet.capabilities.replies import unfenced

_TYPES = {str: "string", int: "integer", bool: "boolean"}


def schema_of(value: Json) -> Json:
    if isinstance(value, dict):
        fields = {name: schema_of(child) for name, child in value.items()}
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    return {"type": "array", "items": schema_of(value[0])} if isinstance(value, list) else {"type": _TYPES[type(value)]}


def _shape(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{name}": {_shape(child)}' for name, child in value.items()) + "}"
    return f"[{_shape(value[0])}]" if isinstance(value, list) else _TYPES[type(value)]


def _sample(random: Random, *kinds: tuple[str, Json]) -> Sample:
    text, expected = random.choice(kinds)

    def check(reply: str) -> bool:
        try:
            # The values are compared by digest, because `True == 1` in Python.
            return digest(whole_numbers(json.loads(unfenced(reply).lower()))) == digest(json.loads(written))
        except (ValueError, RecursionError):
            return False

    written = json.dumps(expected).lower()
    prompt = f"{text}\nWrite it in this shape: {_shape(expected)}. Reply with JSON alone."
    return Sample(prompt, check, schema=schema_of(expected))


def _values(random: Random) -> tuple[list[str], list[str], list[str], list[int]]:
    return random.sample(NAMES, 3), random.sample(CITIES, 3), random.sample(THINGS, 3), random.sample(range(11, 90), 4)


def easy(random: Random) -> Sample:
    """Asks for three or four values that the text states plainly."""
    (name, *_), (city, *_), (thing, *_), (n, m, *_) = _values(random)
    return _sample(
        random,
        (f"{name} is {n} years old, and lives in {city}.", {"name": name, "age": n, "city": city}),
        (f"The {thing} costs {n} euros, and {m} are in stock.", {"item": thing, "stock": m, "euros": n}),
        (f"Bus {n} to {city} leaves from bay {m}.", {"destination": city, "bay": m, "bus": n}),
        (f"Room {n} is booked by {name} for {m} nights.", {"guest": name, "nights": m, "room": n}),
        (f"{name} left a {thing} in locker {n} in {city}.", {"city": city, "item": thing, "locker": n, "owner": name}),
    )


def medium(random: Random) -> Sample:
    """Asks for values of one kind that have different roles, next to values that were not asked for."""
    (a, b, c), (x, y, z), (one, two, three), (n, m, k, _) = _values(random)
    is_so = random.random() < 0.5
    return _sample(
        random,
        (
            f"{a} got {n} euros from {b}, after asking {c} for {m}.",
            {"payer": b, "receiver": a, "euros_paid": n},
        ),
        (
            f"The train reaches {x} at platform {n}. It starts in {y}, and stops in {z} on the way.",
            {"origin": y, "destination": x, "stops_between": [z], "platform": n},
        ),
        (
            f"{a} ordered a {one} and a {two}, but not the {three}. The order is {'paid' if is_so else 'not paid'}.",
            {"customer": a, "ordered": [one, two], "paid": is_so},
        ),
        (
            f"The meeting in {x} was moved from room {n} to room {m}. {a} leads it instead of {b}.",
            {"leader": a, "room": m, "city": x},
        ),
        (
            f"{a} lost to {b} in {x}, by {min(n, m)} points to {max(n, m)}.",
            {"winner": {"name": b, "points": max(n, m)}, "loser": {"name": a, "points": min(n, m)}},
        ),
        (
            f"The {one} now costs {n} euros, down from {n + k}. It is {'in stock' if is_so else 'sold out'}.",
            {"item": one, "old_price": n + k, "new_price": n, "available": is_so},
        ),
    )


def hard(random: Random) -> Sample:
    """Asks for a list whose rows must be picked, put in order, or worked out."""
    (a, b, c), (x, y, _), (one, two, three), (n, m, k, _) = _values(random)
    prices = f"The {one} costs {n} euros, the {two} {m}, and the {three} {k}."
    rows: Json = [{"item": item, "euros": euros} for item, euros in ((one, n), (two, m), (three, k))]
    return _sample(
        random,
        (f"{prices} List them, the most expensive first.", {"items": sorted(rows, key=lambda row: -row["euros"])}),
        (
            f"{prices} List them in that order, in cents.",
            {"items": [{"item": row["item"], "cents": row["euros"] * 100} for row in rows]},
        ),
        (
            f"{a}, {n}, and {b}, {m}, live in {x} and {y} respectively. {c}, {k}, lives with {a}. List all three.",
            {"people": [{"name": p, "age": age, "city": at} for p, age, at in ((a, n, x), (b, m, y), (c, k, x))]},
        ),
        (
            f"{a} bought a {one} for {n} euros, {b} a {two} for {m}, and {c} a {three} for {k}. {b} then canceled. "
            "List the purchases that still stand.",
            {"purchases": [{"buyer": a, "item": one, "euros": n}, {"buyer": c, "item": three, "euros": k}]},
        ),
        (
            f"{a} has {n} points. {b} has 5 more than {a}, and {c} has as many as {b}. List all three.",
            {"players": [{"name": a, "points": n}, {"name": b, "points": n + 5}, {"name": c, "points": n + 5}]},
        ),
    )
