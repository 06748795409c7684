"""Defines the roles of workers, and the pools that they form."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Role(StrEnum):
    AGENT = "agent"
    ORCHESTRATOR = "orchestrator"
    PLANNER = "planner"
    BUILDER = "builder"
    ZOMBIE = "zombie"


@dataclass(frozen=True)
class WorkerPool:
    """Identifies the workers that share one queue: an Agent's own, or those of one role of a Swarm or an Agent.

    An Agent's zombies are its sandboxes.
    """

    owner: str
    role: Role

    def __str__(self) -> str:
        return self.owner if self.role is Role.AGENT else f"{self.owner}/{self.role}"

    @classmethod
    def parse(cls, name: str) -> Self:
        owner, _, role = name.partition("/")
        return cls(owner, Role(role or Role.AGENT))

    @property
    def account(self) -> str:
        """Returns the name of the pool's ServiceAccount and Deployment."""
        return f"hivelet-{self.role}-{self.owner}"

    @classmethod
    def of_account(cls, account: str) -> Self | None:
        for role in Role:
            if account.startswith(prefix := f"hivelet-{role}-"):
                return cls(account.removeprefix(prefix), role)
        return None
