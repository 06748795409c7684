"""Identifies the conversation in which a run is a turn."""

import json

from pydantic import BaseModel, Field

from hivelet.base.values import digest


def user_key(caller: str, user: str) -> str:
    return digest("user", caller, user)


class Conversation(BaseModel, frozen=True):
    """Identifies a conversation between one caller's user and one Agent or Swarm."""

    caller: str
    user: str
    agent: str
    id: str
    idle_seconds: int
    is_named: bool = Field(True, exclude=True)
    """Whether the caller chose the id. If not, the conversation may never have a second turn."""
    is_kept: bool = Field(False, exclude=True)
    """Whether `idle_seconds` also replaces a shorter time that the conversation already has."""

    @property
    def key(self) -> str:
        return digest("context", self.caller, self.user, self.agent, self.id)

    def argument(self) -> dict[str, object]:
        """Returns the conversation in the form that the Lua function `open_context` takes."""
        about = json.dumps({"agent": self.agent, "contextId": self.id})
        return {
            "key": self.key,
            "user": user_key(self.caller, self.user),
            "about": about,
            "ms": self.idle_seconds * 1000,
            "is_named": self.is_named,
            "is_kept": self.is_kept,
        }
