"""Defines event types, and the patterns that match them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from hivelet.resources.base import Model

TOPIC = r"^[-A-Za-z0-9_.:]+$"
TOPICS = r"^[-A-Za-z0-9_.:*]+$"

Topic = Annotated[str, Field(pattern=TOPIC, max_length=200)]
Topics = Annotated[str, Field(pattern=TOPICS, max_length=200)]


def matches(patterns: Iterable[str], topic: str) -> bool:
    """Returns whether any pattern matches `topic`, which may itself be a narrower pattern.

    In a pattern, `*` matches any text, including dots.
    """
    return any(fnmatchcase(topic, pattern) for pattern in patterns)


class EventsSpec(Model):
    publish: list[Topics] = Field(
        [], max_length=100, description="The event types that the agent may publish, such as `order.*`."
    )
    subscribe: list[Topics] = Field(
        [], max_length=100, description="The event types that the agent handles or may wait for."
    )
