"""Defines the versions of an Agent's code. A version is kept until every task whose journal it wrote has ended."""

from collections.abc import Mapping
from typing import Self

from hivelet.base.values import digest
from hivelet.protocol.base import Record
from hivelet.protocol.files import digest_of
from hivelet.resources.kinds.agent import AgentSpec, Code
from hivelet.resources.spec.common import EnvVar

_ID_CHARACTERS = 10


def queue_name(agent: str, version: str) -> str:
    """Returns the name of the queue for the tasks that need this version."""
    return f"{agent}@{version}"


class CodeVersion(Record):
    """Holds the parts of a manifest that decide what its code does. All other fields apply at their current values."""

    id: str
    code: Code | None = None
    image: str | None = None
    env: list[EnvVar] = []
    files: dict[str, bytes] = {}
    """The files of the Agent's ConfigMap or, in local mode, the Python files beside its manifest."""

    @classmethod
    def of(cls, spec: AgentSpec, files: Mapping[str, bytes]) -> Self:
        id = digest(spec.code_version, sorted((name, digest_of(content)) for name, content in files.items()))
        return cls(id=id[:_ID_CHARACTERS], code=spec.code, image=spec.image, env=spec.env, files=files)

    def applied_to(self, spec: AgentSpec) -> AgentSpec:
        return spec.model_copy(update={"code": self.code, "image": self.image, "env": self.env, "a2a": None})


class OldVersion(Record):
    """Describes a version that is not current, but still has unfinished tasks."""

    agent: str
    version: CodeVersion
    """The version, without its files."""
    tasks: int

    @property
    def queue(self) -> str:
        return queue_name(self.agent, self.version.id)


class Rollout(Record):
    """Reports which versions the operator or the supervisor has deployed in a namespace."""

    current: dict[str, str]
    """The id of each Agent's current version."""
    running: list[str] = []
    """The queue name of each version that still has a worker."""
    new: dict[str, CodeVersion] = {}
    """The versions that the last reply reported as missing, by Agent."""


class StoredVersions(Record):
    """Holds the gateway's reply to a `Rollout`."""

    missing: list[str]
    """The Agents whose current version must be sent."""
    old: list[OldVersion]
