"""Describes a caller's request to start a run, and checks its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from hivelet import limits
from hivelet.capabilities.measurement import Measurement
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.runs import OnceOnly
from hivelet.gateway.core.records.tasks import Retry
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.events import Event
from hivelet.protocol.files import check_file_count, check_file_size, check_path, clash
from hivelet.protocol.tasks import RecordedCall
from hivelet.resources.kinds.run import RunSpec
from hivelet.resources.spec.plan import PlanTask

NEVER = 2**53


@dataclass(frozen=True)
class Submission:
    """Holds a caller's request to start a run."""

    id: str
    """The run's id. Submitting the same id again changes nothing."""
    target: str
    caller: CallerInfo
    input: dict[str, Any]
    context: str = ""
    plan: list[PlanTask] | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    uploads: Mapping[str, str] = field(default_factory=dict)
    """Further files, as a map from each path to the id of its upload."""
    entry: str | None = None
    event: Event | None = None
    tainted: bool = False
    stream: bool = False
    """Whether the caller follows the run's tokens."""
    message: str = ""
    push: tuple[str, str] | None = None
    chat: bool = False
    """Whether a person reads the reply."""
    is_kept: bool = False
    """Whether the conversation is kept for as long as a chat of the console."""
    brings_history: bool = False
    """Whether the caller of a chat stores the earlier turns itself."""
    resent_files: Sequence[str] = ()
    """The paths in `files` that belong to those earlier turns."""
    measure: int | None = None
    recorded: Sequence[RecordedCall] = ()
    is_judging: bool = False
    retry: Retry | None = None
    once: OnceOnly | None = None
    """Where to note the run, for a request that must not run twice even after the first run has expired."""

    @classmethod
    def measuring(cls, id: str, swarm: str, caller: CallerInfo, measurement: Measurement, batches: int = NEVER) -> Self:
        """Returns the submission that measures a model.

        Its plan is declared up front, like a caller's, but the code that the plan runs does not come from the caller.
        """
        plan = [PlanTask(id="program", tool="run_python", forEach="$input.programs", arguments={"code": "$item"})]
        runs_code = "code_generation" in measurement.dimensions
        return cls(id, swarm, caller, measurement.model_dump(), plan=plan if runs_code else None, measure=batches)

    @classmethod
    def of(cls, id: str, caller: CallerInfo, spec: RunSpec, files: Mapping[str, bytes]) -> Self:
        return cls(id, spec.target, caller, spec.task_input(), plan=spec.plan, files=files)


def check_inputs(sizes: Mapping[str, int]) -> None:
    check_file_count(len(sizes))
    for path, size in sizes.items():
        try:
            check_path(path)
        except ValueError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Rename a file: {error}.") from None
        check_file_size(path, size)
    if (total := sum(sizes.values())) > limits.INPUT_FILES_BYTES:
        message = f"The files have {limits.mib(total)}, and a run takes {limits.mib(limits.INPUT_FILES_BYTES)}."
        raise HiveletError(Reason.TOO_LARGE, message)
    if both := clash(sizes):
        raise HiveletError(Reason.INVALID_INPUT, f"`{both}` is both a file and a folder. Rename one.")
