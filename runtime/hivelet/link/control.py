"""What the operator and the gateway say to each other, over HTTP. Both ship in one image, so it is private."""

from hivelet.guardian.grants import Origin
from hivelet.link.records import Failure, Files, Record
from hivelet.resources.run import RunSpec, TaskSummary, Usage
from hivelet.values import Json

PATH = "/internal/namespaces"
RUN_PREFIX = "run-"


class RunRequest(Record):
    spec: RunSpec
    caller: Origin
    files: dict[str, bytes]


class RunReport(Record):
    """Also the line that `hivelet run --json` prints, less its files and questions."""

    id: str
    state: str
    result: Json
    error: Failure | None
    tasks: list[TaskSummary]
    usage: Usage
    files: Files
    questions: list[str]
