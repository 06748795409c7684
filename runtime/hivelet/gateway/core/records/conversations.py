"""Identifies the conversation in which a run is a turn."""

import json

from pydantic import BaseModel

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
        }
