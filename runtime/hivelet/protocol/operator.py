"""Defines the messages that the operator and the gateway exchange over HTTP.

Both processes ship in one image, so this protocol is private.
"""

from hivelet.base.values import Json
from hivelet.capabilities.measurement import Measurement
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.base import Record
from hivelet.protocol.files import Files
from hivelet.protocol.journal import Failure
from hivelet.resources.kinds.run import RunSpec, TaskSummary, Usage
from hivelet.resources.kinds.tool_server import ToolServerSpec

OPERATOR_PATH = "/internal/namespaces"
RUN_PREFIX, MEASURE_PREFIX = "run-", "measure-"


class RunRequest(Record):
    spec: RunSpec
    caller: CallerInfo
    files: dict[str, bytes]


class MeasureRequest(Record):
    swarm: str
    caller: CallerInfo
    measurement: Measurement


class ToolServerCheck(Record):
    spec: ToolServerSpec
    document: str = ""


class ToolServerReport(Record):
    tools: list[str] | None = None
    """The names of the server's tools. They are unknown if the server shows them only to a user."""
    error: Failure | None = None


class SkillArchives(Record):
    """Holds archives of skills that the namespace's catalog names. The reply lists those that are still missing."""

    archives: list[bytes] = []


class RetireRequest(Record):
    """Asks the gateway to pick up to `most` idle pods from `pods`, and to give them no more tasks."""

    pods: list[str]
    most: int


class WebhookRequest(Record):
    url: str
    caller: str
    body: dict[str, Json]


class RunReport(Record):
    """Holds the state of a run, which the operator copies into a resource's status."""

    id: str
    state: str
    result: Json
    error: Failure | None
    tasks: list[TaskSummary]
    usage: Usage
    files: Files
    questions: list[str]
    holdup: Failure | None = None
    """Why one of the run's tasks cannot get a worker."""
    progress: str = ""
