"""Probes native tool calls: with one tool, with a choice of tools, and with arguments that must be worked out."""

import json
from random import Random

from hivelet.base.values import Json
from hivelet.capabilities.probes.samples import CITIES, NAMES, THINGS, Sample

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_TOOLS: dict[str, tuple[str, Json]] = {
    "get_weather": ("Gives the weather in a city.", {"city": _TEXT}),
    "order_item": ("Orders an item, named in the singular.", {"item": _TEXT, "quantity": _WHOLE}),
    "send_money": ("Sends money to a person.", {"person": _TEXT, "euros": _WHOLE}),
    "book_hotel": ("Books a hotel room.", {"city": _TEXT, "nights": _WHOLE}),
    "book_meeting": (
        "Books a new meeting.",
        {
            "guests": {"type": "array", "items": _TEXT, "description": "In alphabetical order."},
            "minutes": _WHOLE,
            "mode": {"type": "string", "enum": ["video", "phone", "office"]},
        },
    ),
    "extend_meeting": ("Makes a booked meeting longer.", {"meeting_id": _WHOLE, "minutes": _WHOLE}),
}


def _sample(random: Random, prompt: str, offered: int, tool: str, **expected: Json) -> Sample:
    def check(calls: list[Json]) -> bool:
        try:
            made = [(call["name"], json.loads(call["arguments"].lower())) for call in calls]
        except (ValueError, RecursionError):
            return False
        return made == [(tool, json.loads(json.dumps(expected).lower()))]

    tools = []
    for name in random.sample(list(_TOOLS)[:offered], offered):
        description, fields = _TOOLS[name]
        parameters = {"type": "object", "properties": fields, "required": list(fields)}
        function = {"name": name, "description": description, "parameters": parameters}
        tools.append({"type": "function", "function": function})
    return Sample(prompt, check, tools)


def easy(random: Random) -> Sample:
    city = random.choice(CITIES)
    asked = random.choice(["What is the weather in {}?", "Is it raining in {} now?", "How warm is it in {} today?"])
    return _sample(random, asked.format(city), 1, "get_weather", city=city)


def medium(random: Random) -> Sample:
    count, thing, name, city = random.randint(2, 30), random.choice(THINGS), random.choice(NAMES), random.choice(CITIES)
    prompt, tool, expected = random.choice(
        [
            (f"Please order {count} {thing}s.", "order_item", {"item": thing, "quantity": count}),
            (f"Please pay {name} {count} euros.", "send_money", {"person": name, "euros": count}),
            (f"Please get me a room in {city} for {count} nights.", "book_hotel", {"city": city, "nights": count}),
        ]
    )
    return _sample(random, prompt, 4, tool, **expected)


def hard(random: Random) -> Sample:
    (*guests, absent), hours = random.sample(NAMES, 4), random.randint(2, 5)
    how, mode = random.choice([("with cameras on", "video"), ("by telephone", "phone"), ("in person", "office")])
    prompt = (
        f"The team is {', '.join(random.sample([*guests, absent], 4))}. "
        f"Set up {hours} and a half hours {how} for all of them but {absent}."
    )
    expected = {"guests": sorted(guests), "minutes": hours * 60 + 30, "mode": mode}
    return _sample(random, prompt, len(_TOOLS), "book_meeting", **expected)
