"""Starts child tasks, with the files that go to them and come back."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from pydantic import ValidationError

from hivelet.base.values import Json, as_input, as_json
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.protocol.files import File, check_file_count, clash
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.sdk.runtime.attempt import Attempt


def child_input(
    name: str, input: object, task: str | None = None, plan: Sequence[Mapping[str, Any]] | None = None
) -> TaskInput:
    task_input: dict[str, Json] = {"input": as_input(input, f"The input for `{name}`"), "entry": task}
    task_input["plan"] = as_json(plan, f"The plan for `{name}`", Reason.INVALID_INPUT)
    try:
        return TaskInput.model_validate(task_input)
    except ValidationError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"Wrong call of `{name}`: {error_summary(error)}.") from None


async def with_files(attempt: Attempt, task_input: TaskInput, given: Sequence[str | PathLike[str]]) -> TaskInput:
    """Adds files and folders of the workspace to a child's input, each under its own name."""
    if not given:
        return task_input
    root = attempt.workspace.root
    paths = [(root / each).resolve() for each in ([given] if isinstance(given, str | PathLike) else given)]
    if root in paths:
        raise HiveletError(Reason.INVALID_INPUT, "A child cannot get all of `ctx.files`. Name files or folders in it.")
    if outside := [path for path in paths if not path.is_relative_to(root)]:
        raise HiveletError(Reason.INVALID_INPUT, f"`{outside[0].name}` is not inside `ctx.files`. Copy it there first.")
    names = [path.relative_to(root).as_posix() for path in paths]

    async def collect() -> Outcome:
        stored, found = await attempt.workspace.snapshot(), dict[str, File]()
        for name in dict.fromkeys(names):
            start = name.rfind("/") + 1
            files = {path[start:]: file for path, file in stored.items() if f"{path}/".startswith(f"{name}/")}
            if not files:
                raise HiveletError(Reason.NOT_FOUND, f"There is no file `{name}`, and no folder with files.")
            if both := clash(found, files):
                raise HiveletError(Reason.INVALID_INPUT, f"The child would get two files as `{both}`. Rename one.")
            found |= files
        check_file_count(len(found))
        return Outcome(files=found)

    # It is journaled, because a replay starts with the files as the last step left them.
    outcome = await attempt.journal.perform("file", ", ".join(names), names, collect)
    return task_input.model_copy(update={"files": outcome.files})


async def run_child(attempt: Attempt, name: str, task_input: TaskInput, **options: bool) -> Outcome:
    """Runs a child task, and puts the files that it returns into `inputs/NAME/`."""
    outcome = await attempt.journal.call(name, task_input, index=None, **options)
    await attempt.workspace.fetch({f"inputs/{name}/{path}": file for path, file in outcome.files.items()})
    return outcome
