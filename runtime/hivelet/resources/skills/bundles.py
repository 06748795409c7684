"""Reads a skill's files from a folder or from a ConfigMap, and checks them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from hivelet.base.folders import walk
from hivelet.base.yaml.documents import BadManifests, Problem
from hivelet.errors import HiveletError, Reason
from hivelet.resources.skills.archives import SKILL_ARCHIVE, SKILL_FILE, SKILL_FILES, check_contents, pack, unpack
from hivelet.resources.skills.front_matter import description_in


@dataclass(frozen=True)
class SkillBundle:
    """Holds one version of a skill's files, and the description that they give."""

    description: str
    archive: bytes = field(repr=False)
    folder: Path | None = None
    """The folder that the files were read from, unless they came from a ConfigMap."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.archive).hexdigest()


def from_folder(folder: Path) -> SkillBundle:
    """Reads a folder without its hidden files.

    Raises `BadManifests` for a problem in one file, and `HiveletError` for a problem with the folder as a whole.
    """
    try:
        if not folder.is_dir():
            message = f"There is no folder {folder}. Create it, or fix the path, which starts at the manifest."
            raise HiveletError(Reason.NOT_FOUND, message)
        root = folder.resolve()
        files = {
            file.relative_to(folder).as_posix(): file for _, file in islice(walk(folder, links=True), SKILL_FILES + 1)
        }
        for file in files.values():
            target = file.resolve()
            if not target.is_relative_to(root) or any(part[0] == "." for part in target.relative_to(root).parts):
                message = "A link leads from here out of the skill's folder, or to a hidden file. Copy the file in."
                raise BadManifests(Problem(file, None, "", message))
        check_contents({path: file.stat().st_size for path, file in files.items()})
        contents = {path: file.read_bytes() for path, file in files.items()}
    except OSError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"{error.filename}: {error.strerror}. Check the path.") from None
    if SKILL_FILE not in contents:
        raise HiveletError(Reason.NOT_FOUND, f"The folder {folder} has no {SKILL_FILE}. Add it, in capital letters.")
    return SkillBundle(description_in(folder / SKILL_FILE, contents[SKILL_FILE]), pack(contents), root)


def from_config_map(name: str, content: Mapping[str, bytes]) -> SkillBundle:
    """Reads a ConfigMap that holds an archive, or whose keys are the files. Raises `InvalidInput`."""
    try:
        archive = content.get(SKILL_ARCHIVE) or pack({key: each for key, each in content.items() if key[0] != "."})
        if (instructions := unpack(archive).get(SKILL_FILE)) is None:
            raise HiveletError(Reason.NOT_FOUND, f"It has no {SKILL_FILE}. Add it, or use `hivelet deploy`.")
        return SkillBundle(description_in(Path(SKILL_FILE), instructions), archive)
    except HiveletError as error:
        problem = error.message
    except BadManifests as error:
        problem = str(error)
    raise HiveletError(Reason.INVALID_INPUT, f"ConfigMap `{name}`: {problem}")
