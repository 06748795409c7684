"""How a worker is told where to dial in."""

import os
from pathlib import Path
from typing import Self

from hivelet.protocol.base import Record

EXIT_BAD_CODE = 78
_PREFIX = "HIVELET_"


class WorkerSettings(Record):
    """Not pydantic-settings, whose import would add a tenth of a second to every zombie's start."""

    gateway_url: str
    token_file: Path
    gateway_ca: str | None = None
    """With TLS, the certificates that vouch for the gateway, as PEM."""
    health_port: int | None = None
    json_logs: bool = False
    code_dir: Path | None = None
    code_version: str | None = None
    old_version: bool = False
    """Whether it is there only for the tasks that need `code_version`."""
    work_dir: Path | None = None
    """Where tasks have their folders, if not in the temporary one. It is the same for every worker of an agent."""
    rehearse: bool = False
    """For tests: whether each task is replayed once before it completes."""
    zombie_pod: str | None = None
    """For a builder in a cluster: the Pod to create, as JSON. Without it, zombies are child processes."""

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate(
            {name: os.environ[key] for name in cls.model_fields if (key := _PREFIX + name.upper()) in os.environ}
        )

    def environment(self) -> dict[str, str]:
        return {_PREFIX + name.upper(): str(value) for name, value in self.model_dump(exclude_defaults=True).items()}
