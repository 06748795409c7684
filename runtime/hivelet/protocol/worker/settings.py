"""Defines the environment variables that configure a worker and tell it where the gateway is."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from hivelet.protocol.base import Record

EXIT_BAD_CODE = 78
_PREFIX = "HIVELET_"


class WorkerSettings(Record):
    """Holds a worker's settings, each of which comes from the variable `HIVELET_` plus its name.

    It does not use pydantic-settings, whose import would add a tenth of a second to every zombie's start.
    """

    gateway_url: str
    token_file: Path
    gateway_ca: str | None = None
    """The CA certificates that verify the gateway when TLS is on, as PEM."""
    health_port: int | None = None
    json_logs: bool = False
    code_dir: Path | None = None
    code_version: str | None = None
    old_version: bool = False
    """Whether the worker runs only the tasks that need `code_version`."""
    work_dir: Path | None = None
    """The parent of the tasks' folders, if not the temporary folder. It is the same for every worker of an agent."""
    replay_check: bool = False
    """Whether to run the replay check, which tests use: each task is replayed once before it completes."""
    builder: str | None = None
    """The `BuilderSettings` of a builder in a cluster, as JSON. Without them, zombies are child processes."""

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] = os.environ) -> Self:
        return cls.model_validate(
            {name: variables[key] for name in cls.model_fields if (key := _PREFIX + name.upper()) in variables}
        )

    def environment(self) -> dict[str, str]:
        return {_PREFIX + name.upper(): str(value) for name, value in self.model_dump(exclude_defaults=True).items()}
