"""What the operator and the gateway say to each other, over HTTP. Both ship in one image, so it is private."""

from hivelet.base.values import Json
from hivelet.capabilities.measurement import Measurement
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.base import Record
from hivelet.protocol.files import Files
from hivelet.protocol.journal import Failure
from hivelet.resources.kinds.run import RunSpec, TaskSummary, Usage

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


class RetireRequest(Record):
    pods: list[str]
    most: int


class WebhookRequest(Record):
    url: str
    caller: str
    body: dict[str, Json]


class RunReport(Record):
    id: str
    state: str
    result: Json
    error: Failure | None
    tasks: list[TaskSummary]
    usage: Usage
    files: Files
    questions: list[str]
    holdup: Failure | None = None
    progress: str = ""
