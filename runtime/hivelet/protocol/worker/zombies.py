"""Defines how a builder in a cluster asks the guardian for a zombie."""

from pydantic import ConfigDict

from hivelet.protocol.base import Record

ZOMBIES_PATH = "/zombies"


class BuilderSettings(Record):
    """Tells a builder where the guardian is, and how to recognise its zombies."""

    guardian_url: str
    guardian_ca: str | None
    namespace: str
    labels: dict[str, str]
    digest: str
    """The digest of the current zombie pod."""


class ZombieRequest(Record):
    model_config = ConfigDict(extra="forbid")

    digest: str
