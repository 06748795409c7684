"""The versions of an Agent's code. One is kept for as long as a task whose journal it wrote is unfinished."""

from collections.abc import Mapping
from typing import Self

from hivelet.base.values import digest
from hivelet.protocol.base import Record
from hivelet.protocol.files import digest_of
from hivelet.resources.kinds.agent import AgentSpec, Code
from hivelet.resources.spec.common import EnvVar

_ID_CHARACTERS = 10


def queue_name(agent: str, version: str) -> str:
    """Of the queue for the tasks that need this version."""
    return f"{agent}@{version}"


class CodeVersion(Record):
    """All of a manifest that decides what its code does. Its other fields always apply as they are now."""

    id: str
    code: Code | None = None
    image: str | None = None
    env: list[EnvVar] = []
    files: dict[str, bytes] = {}
    """Its ConfigMap or, on a laptop, the Python files beside its manifest."""

    @classmethod
    def of(cls, spec: AgentSpec, files: Mapping[str, bytes]) -> Self:
        id = digest(spec.code_version, sorted((name, digest_of(content)) for name, content in files.items()))
        return cls(id=id[:_ID_CHARACTERS], code=spec.code, image=spec.image, env=spec.env, files=files)

    def applied_to(self, spec: AgentSpec) -> AgentSpec:
        return spec.model_copy(update={"code": self.code, "image": self.image, "env": self.env, "a2a": None})


class OldVersion(Record):
    agent: str
    version: CodeVersion
    """Without its files."""
    tasks: int

    @property
    def queue(self) -> str:
        return queue_name(self.agent, self.version.id)


class Rollout(Record):
    """What the operator or the supervisor has deployed in a namespace."""

    current: dict[str, str]
    """Each Agent's version."""
    running: list[str] = []
    """The queue's name for each version that still has a worker."""
    new: dict[str, CodeVersion] = {}
    """By Agent, those that the last reply said were missing."""


class StoredVersions(Record):
    missing: list[str]
    """The Agents whose current version must be sent."""
    old: list[OldVersion]
