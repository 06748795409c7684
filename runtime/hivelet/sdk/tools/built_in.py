"""Defines the built-in tools that work on the task's workspace, and lists all built-in tools.

The docstrings and field descriptions of the tool classes are sent to models.
"""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hivelet.capabilities.purposes import PurposeName
from hivelet.documents.reading import read_document
from hivelet.documents.types import ParsedDocument
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.journal import Outcome
from hivelet.sdk.runtime.workspace import Workspace
from hivelet.sdk.tools import programs
from hivelet.sdk.tools.memory import MEMORY_TOOLS, MemoryTool


class BaseTool(BaseModel):
    """The base class of workspace tools. A tool's fields are its arguments, and its docstring is its description."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @abstractmethod
    async def run(self, workspace: Workspace) -> Outcome: ...


def _inside(root: Path, path: str) -> Path:
    resolved = (root / path).resolve()
    if not resolved.is_relative_to(root):
        raise HiveletError(Reason.DENIED, f"`{path}` is outside the workspace. Use `inputs/...` or `outputs/...`.")
    return resolved


async def _read(file: Path, name: str, *, encoding: str | None = None, html_source: bool = True) -> ParsedDocument:
    file.stat()
    try:
        return await read_document(file, name, encoding=encoding, html_source=html_source)
    except HiveletError as error:
        # The fault is the file's, so it must not count as a wrong call by the model.
        raise HiveletError(
            Reason.TOOL_ERROR if error.reason == Reason.INVALID_INPUT else error.reason, error.message
        ) from None


class ReadFile(BaseTool):
    """Reads a file of the workspace: text, a picture, a PDF or an Office file. The task's files are in inputs/."""

    path: str = Field(description="Such as inputs/notes.txt")
    encoding: str | None = Field(None, description="Only for text that came out garbled, such as cp1251.")
    source: bool = Field(True, description="For HTML, whether to give the markup instead of the text.")

    async def run(self, workspace: Workspace) -> Outcome:
        file = _inside(workspace.root, self.path)
        document = await _read(file, self.path, encoding=self.encoding, html_source=self.source)
        notes = list(document.notes)
        if document.kind == "html":
            notes.append("This is the text of an HTML page. Pass `source: true` for its markup.")
        name = file.relative_to(workspace.root).as_posix()
        shown = {name: (await workspace.snapshot())[name]} if document.pictures or document.kind == "pdf" else {}
        return Outcome(value=document.text, text=f"[{' '.join(notes)}]" if notes else None, files=shown)


class WriteFile(BaseTool):
    """Writes a text file in the workspace. Files in outputs/ go back to the caller."""

    path: str = Field(description="Such as outputs/report.md")
    content: str

    async def run(self, workspace: Workspace) -> Outcome:
        file = _inside(workspace.root, self.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(self.content.encode())
        return Outcome(value=file.relative_to(workspace.root).as_posix())


class EditFile(BaseTool):
    """Replaces one passage of a text file in the workspace, and leaves the rest as it is."""

    path: str
    old: str = Field(min_length=1, description="The exact text to replace, with enough around it to occur only once.")
    new: str
    all: bool = Field(False, description="Replaces every occurrence.")

    async def run(self, workspace: Workspace) -> Outcome:
        file = _inside(workspace.root, self.path)
        if not (encoding := (await _read(file, self.path)).encoding):
            raise HiveletError(Reason.TOOL_ERROR, f"`{self.path}` is not a text file.")
        content = file.read_bytes()
        # These codecs keep a byte order mark as a character, so that it is written back as it was.
        if encoding.replace("_", "-").startswith("utf-16"):
            encoding = "utf-16-be" if content.startswith((b"\xfe\xff", b"\0")) else "utf-16-le"
        text = content.decode(encoding, "surrogateescape")
        # `read_file` shows every line's end as a line feed.
        end = next((each for each in ("\r\n", "\r") if each in text and self.old.replace("\n", each) in text), "\n")
        old, new = (each.replace("\r\n", "\n").replace("\n", end) for each in (self.old, self.new))
        if not (count := text.count(old)):
            raise HiveletError(Reason.TOOL_ERROR, f"`{self.path}` does not have that text. Read it, and copy exactly.")
        if count > 1 and not self.all:
            fix = "Add more of the text around it, or pass `all: true`."
            raise HiveletError(Reason.TOOL_ERROR, f"`{self.path}` has that text {count} times. {fix}")
        try:
            file.write_bytes(text.replace(old, new).encode(encoding, "surrogateescape"))
        except UnicodeEncodeError as error:
            cause = f"`{self.path}` is saved as {encoding}, which has no `{error.object[error.start]}`."
            raise HiveletError(Reason.TOOL_ERROR, f"{cause} Use `write_file`, which saves UTF-8.") from None
        return Outcome(value=f"Replaced {count} in {file.relative_to(workspace.root).as_posix()}.")


class ListFiles(BaseTool):
    """Lists the files in a folder of the workspace and below it."""

    path: str = Field(".", description="The folder. The default is the whole workspace.")

    async def run(self, workspace: Workspace) -> Outcome:
        folder = _inside(root := workspace.root, self.path)
        if not folder.is_dir():
            raise HiveletError(Reason.TOOL_ERROR, f"`{self.path}` is no folder.")
        return Outcome(value=sorted(file.relative_to(root).as_posix() for file in folder.rglob("*") if file.is_file()))


class RunPython(BaseTool):
    """Runs a Python program in the workspace, and gives what it printed. It reads inputs/ and writes outputs/."""

    code: str
    input: Any = Field(None, description="Handed to the program as JSON on standard input.")
    seconds: float | None = Field(None, gt=0, description="The program is stopped after this long.")

    async def run(self, workspace: Workspace) -> Outcome:
        return Outcome(value=await programs.run_python(workspace.root, self.code, self.input, self.seconds))


class RunShell(BaseTool):
    """Runs a shell command, and gives what it printed. Each starts in the workspace, which has inputs/ and outputs/."""

    command: str
    seconds: float | None = Field(None, gt=0, description="The command is stopped after this long.")

    async def run(self, workspace: Workspace) -> Outcome:
        return Outcome(value=(await programs.run_shell(workspace.root, self.command, self.seconds))[0])


class RecommendTool(BaseModel):
    """Finds the best, best-value, fastest and cheapest model for a purpose, and the best agents, from live data."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    purpose: PurposeName = Field(description="coding, math, proposal (business proposals), or general.")


TOOLS: dict[str, type[BaseTool | MemoryTool | RecommendTool]] = {
    "read_file": ReadFile,
    "write_file": WriteFile,
    "edit_file": EditFile,
    "list_files": ListFiles,
    "run_python": RunPython,
    "run_shell": RunShell,
    "recommend": RecommendTool,
    **MEMORY_TOOLS,
}
