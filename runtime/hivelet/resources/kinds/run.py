"""Defines the Run kind."""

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
    config_map: ObjectName = Field(description="The name of a ConfigMap. Each of its keys becomes a file in `inputs/`.")


class RunSpec(Model):
    swarm: Name | None = Field(None, description="The Swarm that receives the request.")
    agent: Name | None = Field(None, description="The Agent that receives the request.")
    goal: str | None = Field(
        None, description="The request as text. The task receives it as the `text` field of its input."
    )
    input: dict[str, Any] | None = Field(None, description="The task's input. A plan refers to it as `$input`.")
    files: list[FileSource] = Field([], description="Files for every task of the run.")
    plan: Plan | None = Field(
        None,
        description="The tasks for the Swarm to run. Without a plan, the Swarm routes the request or asks its planner.",
    )
    schedule: Schedule | None = Field(
        None,
        description="Makes this Run a template, from which the operator creates a separate Run each time that the "
        "schedule is due.",
    )

    checks = (exactly_one("swarm", "agent"), needs("plan", "swarm"))

    @property
    def target(self) -> str:
        return self.swarm or self.agent or ""

    def task_input(self) -> dict[str, Any]:
        return {**(self.input or {}), **({} if self.goal is None else {"text": self.goal})}

    def merge_files(self, contents: Sequence[Mapping[str, bytes]]) -> dict[str, bytes]:
        """Returns the run's files, given the content of each ConfigMap in `files`."""
        merged: dict[str, bytes] = {}
        for source, content in zip(self.files, contents, strict=True):
            if twice := merged.keys() & content.keys():
                message = f"ConfigMap `{source.config_map}` has `{min(twice)}`, and so has an earlier one. Rename one."
                raise HiveletError(Reason.INVALID_INPUT, message)
            merged |= content
        return merged


class Artifact(Model):
    name: str = Field(description="The file's path.")
    size: int = Field(description="The file's size, in bytes.")
    sha256: str = Field(description="The SHA-256 digest of the file's content.")


class TaskSummary(Model):
    name: str = Field(description="The task's id in the plan, or else the name of its agent.")
    state: str = Field(description="The task's state, such as `completed`.")
    agent: str = Field(description="The agent that runs the task.")
    model: str | None = Field(None, description="The CapabilityProfile of the task's last model call.")
    choice: Choice | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="The task's last selection of a model, if it made one.",
    )
    notes: list[str] | None = Field(
        None,
        exclude_if=lambda value: value is None,
        description="What the task had to do without, such as a server's tools or the start of a long conversation.",
    )


class Usage(Model):
    tokens: int = Field(0, description="The number of input and output tokens.")
    usd: float = Field(0, description="The cost of those tokens in US dollars, as far as it is known.")


class RunStatus(Status):
    task_id: str | None = Field(
        None,
        description="The id of the run, which is also its A2A task id. `GetTask` returns the whole result and the "
        "files.",
    )
    result: Any = Field(
        None,
        description="The result. If it is too large, or has a number that Kubernetes would round, this is only the "
        "start of its text.",
    )
    truncated: bool | None = Field(None, description="Whether `result`, `artifacts` or `tasks` was cut short.")
    artifacts: list[Artifact] | None = Field(None, description="The files that the run returned.")
    tasks: list[TaskSummary] | None = Field(None, description="The run's tasks.")
    usage: Usage | None = Field(None, description="The tokens and money that the run's model calls used.")
    timetable: str | None = Field(
        None, description="The `cron` and `timeZone` from which `nextScheduleTime` was computed."
    )
    last_schedule_time: str | None = Field(
        None, description="The last time that the schedule was due, whether its run was started or skipped."
    )
    next_schedule_time: str | None = Field(None, description="The next time that the schedule is due.")
    notified: list[str] | None = Field(
        None, description="The failed scheduled runs that have been reported to the webhook."
    )


class RunResource(Resource):
    """A Run is one request to an Agent or a Swarm. Deleting the Run cancels the request."""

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
        Column("Tokens", ".status.usage.tokens", "integer"),
        Column("USD", ".status.usage.usd", "number"),
        Column("Next", ".status.nextScheduleTime"),
    )
