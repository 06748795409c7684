"""Tells a model of its agent's skills, and implements `read_skill`.

The docstring and the field descriptions of the tool's class are sent to models.
"""

import asyncio
import posixpath
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from hivelet.documents.reading import read_document
from hivelet.documents.types import ParsedDocument
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.files import File
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskSkill
from hivelet.protocol.worker.skills import OpenSkill
from hivelet.resources.skills.archives import SKILL_FILE, unpack
from hivelet.resources.spec.tools import READ_SKILL
from hivelet.sdk.request_files import listed
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.runtime.workspace import Workspace

_OFFER = (
    f"You have the skills below. If one fits the request, call {READ_SKILL} with its id before you do anything else, "
    "and follow its instructions."
)
_VERSION_FILE = ".version"


def offer(skills: Mapping[str, TaskSkill]) -> str:
    """Returns the paragraph of the system prompt that lists the skills."""
    return "\n".join([_OFFER, *(f"- {id}: {' '.join(skill.description.split())}" for id, skill in skills.items())])


class ReadSkill(BaseModel):
    """Reads a skill's instructions, or another of its files."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    id: str = Field(description="The skill's id.")
    path: str = Field(SKILL_FILE, description="A file or a folder of the skill. The default is its instructions.")

    async def run(self, attempt: Attempt) -> Outcome:
        args, workspace, folder = self.model_dump(), attempt.workspace, f"skills/{self.id}/"
        archive = File.model_validate((await attempt.journal.remote(OpenSkill, READ_SKILL, args, args=args)).value)
        files = await asyncio.to_thread(unpack, await workspace.read(archive))
        path = posixpath.normpath(self.path)
        # A model may give the path that the file has in the workspace.
        path = path if path in files else path.removeprefix(folder)
        below = [each for each in files if path == "." or each.startswith(f"{path}/")]
        if path not in files and not below:
            message = f"The skill `{self.id}` has no file `{self.path[:200]}`. {suggest(path[:200], files)}"
            raise HiveletError(Reason.TOOL_ERROR, message)
        notes = listed("The skill's other files", sorted(files.keys() - {SKILL_FILE})) if path == SKILL_FILE else []
        if attempt.task_config.grant.has_sandbox:
            await _install(workspace, folder, files, archive.digest)
            notes.append(
                f"The skill's files are in {folder} in the workspace, so put that before its paths. "
                "Start a script with its interpreter, such as python or sh."
            )
        shown: dict[str, File] = {}
        if path in files:
            document = await _read(path, files[path])
            text, notes = document.text, [*notes, *document.notes]
            if document.pictures or document.kind == "pdf":
                (shown[folder + path],) = await workspace.store(files[path])
        else:
            text = "\n".join(below)
        return Outcome(value=text, text="\n".join(f"[{note}]" for note in notes) or None, files=shown)


async def _read(path: str, content: bytes) -> ParsedDocument:
    with tempfile.TemporaryDirectory(prefix="hivelet-skill-") as scratch:
        (file := Path(scratch, Path(path).name)).write_bytes(content)
        try:
            return await read_document(file, path, html_source=True)
        except HiveletError as error:
            # The fault is the file's, so it must not count as a wrong call by the model.
            raise HiveletError(Reason.TOOL_ERROR, error.message) from None


async def _install(workspace: Workspace, folder: str, files: Mapping[str, bytes], version: str) -> None:
    """Puts a skill's files in the workspace.

    It replaces another version that an earlier turn left there. Of the same version, it restores only missing files.
    """
    contents = {folder + path: content for path, content in {**files, _VERSION_FILE: version.encode()}.items()}
    present = {path: file for path, file in workspace.stored.items() if path.startswith(folder)}
    outdated = present.keys() - contents.keys()
    if present.get(folder + _VERSION_FILE) == File.of(version.encode()):
        contents, outdated = {path: each for path, each in contents.items() if path not in present}, set()
    stored = await workspace.store(*contents.values())
    await workspace.fetch({**dict.fromkeys(outdated), **dict(zip(contents, stored, strict=True))})
