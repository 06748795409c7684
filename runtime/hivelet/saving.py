"""Writing a file whole, or not at all."""

import uuid
from collections.abc import Iterable
from pathlib import Path


def replace_file(target: Path, chunks: Iterable[bytes]) -> None:
    """An interruption leaves the old file as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as stream:
            stream.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
