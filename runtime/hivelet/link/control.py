"""What the operator and the gateway say to each other, over HTTP. Both ship in one image, so it is private."""

from hivelet.capabilities.measurement import Measurement
from hivelet.guardian.grants import Origin
from hivelet.link.records import Failure, Files, Record
from hivelet.resources.run import RunSpec, TaskSummary, Usage
from hivelet.values import Json

PATH = "/internal/namespaces"
RUN_PREFIX, MEASURE_PREFIX = "run-", "measure-"


class RunRequest(Record):
    spec: RunSpec
    caller: Origin
    files: dict[str, bytes]


class MeasureRequest(Record):
    swarm: str
    caller: Origin
    measurement: Measurement


class Retirement(Record):
    pods: list[str]
    most: int


class Notice(Record):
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
