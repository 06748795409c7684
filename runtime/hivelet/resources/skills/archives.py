"""Packs a skill's files into the zip archive in which they travel, and unpacks them again."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping

from hivelet import limits
from hivelet.errors import HiveletError, Reason

SKILL_FILE = "SKILL.md"
SKILL_ARCHIVE = "hivelet-skill.zip"
"""The key under which a ConfigMap holds the archive."""
SKILL_FILES, SKILL_BYTES = 1_000, 16 * limits.MIB
_PATH_BYTES = 255


def check_contents(sizes: Mapping[str, int]) -> None:
    """Raises unless files with these paths and sizes may form a skill."""
    if len(sizes) > SKILL_FILES:
        raise HiveletError(Reason.TOO_LARGE, f"The skill has more than {SKILL_FILES} files. Remove some.")
    if (size := sum(sizes.values())) > SKILL_BYTES:
        raise _too_large(f"{limits.mib(size)}, and may have {limits.mib(SKILL_BYTES)}", sizes)
    for path in sizes:
        is_plain = not re.search(r"[\x00-\x1f\ud800-\udfff]|(^|/)(\.|/|$)", path)
        if not is_plain or len(path.encode()) > _PATH_BYTES:
            message = f"The path {path[:100]!r} is hidden, too long or not a plain relative path. Rename that file."
            raise HiveletError(Reason.INVALID_INPUT, message)


def _too_large(sizes_said: str, sizes: Mapping[str, int]) -> HiveletError:
    largest = max(sizes, key=sizes.__getitem__)
    return HiveletError(
        Reason.TOO_LARGE, f"The skill has {sizes_said}. Its largest file is {largest}. Move that out of the folder."
    )


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Zips files. The same files always give the same bytes, whenever they were saved."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for path, content in sorted(files.items()):
            opened.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def pack(files: Mapping[str, bytes]) -> bytes:
    """Zips a skill's files, which must fit in a ConfigMap."""
    check_contents(sizes := {path: len(content) for path, content in files.items()})
    if (size := len(archive := zipped(files))) > limits.CODE_BYTES:
        raise _too_large(f"{limits.mib(size)} zipped, and may have {limits.mib(limits.CODE_BYTES)}", sizes)
    return archive


def unpack(archive: bytes) -> dict[str, bytes]:
    """Returns the files in an archive by their paths. The archive may come from anybody who can write a ConfigMap."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            entries = {each.filename: each for each in opened.infolist() if not each.filename.endswith("/")}
            check_contents({path: each.file_size for path, each in entries.items()})
            # Only these two methods stop at the size that is asked for.
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in entries.values()):
                raise zipfile.BadZipFile
            return {path: opened.open(each).read(each.file_size) for path, each in entries.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        message = f"`{SKILL_ARCHIVE}` is not a plain zip file. Run `hivelet deploy` again."
        raise HiveletError(Reason.INVALID_INPUT, message) from None
