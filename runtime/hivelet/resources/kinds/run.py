from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from hivelet.errors import HiveletError, Reason
from hivelet.resources.base import (
    Column,
    Model,
    Name,
    ObjectName,
    Resource,
    Status,
    condition_columns,
    exactly_one,
    needs,
)
from hivelet.resources.kinds.schedule import Schedule
from hivelet.resources.spec.choice import Choice
from hivelet.resources.spec.plan import Plan


class FileSource(Model):
    config_map: ObjectName = Field(description="A ConfigMap. Each key becomes a file in `inputs/`.")


class RunSpec(Model):
    swarm: Name | None = Field(None, description="The Swarm that does it.")
    agent: Name | None = Field(None, description="The Agent that does it.")
    goal: str | None = Field(None, description="What to do. It becomes `text` in the input.")
    input: dict[str, Any] | None = Field(None, description="Data for the task, and for `$input`.")
    files: list[FileSource] = Field([], description="Files for every task of the run.")
    plan: Plan | None = Field(None, description="The tasks to run. Without it the planner writes them.")
    schedule: Schedule | None = Field(None, description="With it, each firing is a Run of its own.")

    checks = (exactly_one("swarm", "agent"), needs("plan", "swarm"))

    @property
    def target(self) -> str:
        return self.swarm or self.agent or ""

    def task_input(self) -> dict[str, Any]:
        return {**(self.input or {}), **({} if self.goal is None else {"text": self.goal})}

    def merge_files(self, contents: Sequence[Mapping[str, bytes]]) -> dict[str, bytes]:
        """The run's files, from the content of each ConfigMap in `files`."""
        merged: dict[str, bytes] = {}
        for source, content in zip(self.files, contents, strict=True):
            if twice := merged.keys() & content.keys():
                message = f"ConfigMap `{source.config_map}` has `{min(twice)}`, and so has an earlier one. Rename one."
                raise HiveletError(Reason.INVALID_INPUT, message)
            merged |= content
        return merged


class Artifact(Model):
    name: str = Field(description="Its path.")
    size: int = Field(description="Its length in bytes.")
    sha256: str = Field(description="The digest of its content.")


class TaskSummary(Model):
    name: str = Field(description="Its id in the plan, or its agent's name.")
    state: str = Field(description="How far it is.")
    agent: str = Field(description="Who does it.")
    model: str | None = Field(None, description="The profile of its last model call.")
    choice: Choice | None = Field(
        None, exclude_if=lambda value: value is None, description="Its last choice of model, where there was one."
    )
    notes: list[str] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="What it went without, such as a server's tools or the start of a long conversation.",
    )


class Usage(Model):
    tokens: int = Field(0, description="Input and output tokens.")
    usd: float = Field(0, description="Their price, as far as it is known.")


class RunStatus(Status):
    task_id: str | None = Field(None, description="The A2A task's id. `GetTask` gives the whole result and files.")
    result: Any = Field(
        None, description="The result, or the start of its text if it is too large or would be rounded."
    )
    truncated: bool | None = Field(None, description="Whether `result`, `artifacts` or `tasks` was cut.")
    artifacts: list[Artifact] | None = Field(None, description="The files that came back.")
    tasks: list[TaskSummary] | None = Field(None, description="The run's tasks.")
    usage: Usage | None = Field(None, description="What its model calls used.")
    timetable: str | None = Field(None, description="The `cron` and `timeZone` that `nextScheduleTime` is from.")
    last_schedule_time: str | None = Field(None, description="The last time that was due, fired or skipped.")
    next_schedule_time: str | None = Field(None, description="The next.")
    notified: list[str] | None = Field(None, description="The failed firings of which the webhook has heard.")


class RunResource(Resource):
    """One request to an Agent or a Swarm. Deleting it cancels it."""

    kind: Literal["Run"]
    spec: RunSpec = Field(
        description="The request. It cannot be changed, unless it has a schedule.",
        json_schema_extra={
            "x-kubernetes-validations": [
                {
                    "rule": "self == oldSelf || (has(self.schedule) && has(oldSelf.schedule))",
                    "message": "A Run's spec is immutable. Create another Run.",
                }
            ]
        },
    )

    plural = "runs"
    status_model = RunStatus
    columns = (
        *condition_columns("Succeeded"),
        Column("Swarm", ".spec.swarm"),
        Column("Agent", ".spec.agent"),
        Column("Next", ".status.nextScheduleTime"),
    )
