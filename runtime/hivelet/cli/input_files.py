"""Finds the files that `--file` names."""

from pathlib import Path

from hivelet.base.folders import walk
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import check_file_count


def unreadable(error: OSError) -> HiveletError:
    return HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check `--file`.")


def input_files(paths: list[Path]) -> dict[str, Path]:
    """Returns each file under the paths, by the name that it gets in `inputs/`."""
    found: dict[str, Path] = {}
    for path in paths:
        for name, file in walk(path):
            if found.setdefault(name, file) != file:
                message = f"{found[name]} and {file} would both be `inputs/{name}`. Pass their folders instead."
                raise HiveletError(Reason.INVALID_INPUT, message)
            check_file_count(len(found))
    return found
