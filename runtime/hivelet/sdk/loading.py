"""From a manifest's `code` to its `Agent`."""

import importlib
import linecache
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from hivelet.errors import HiveletError, Reason
from hivelet.protocol.files import digest_of
from hivelet.protocol.worker.link import Welcome
from hivelet.resources.spec.common import CODE_ARCHIVE
from hivelet.sdk.agent import Agent
from hivelet.sdk.runtime.failures import users_traceback

_INLINE = "hivelet_inline"


def _written(files: Mapping[str, bytes], beside: Path | None) -> Path:
    """On a laptop, an old version's Python finds today's data files `beside` it."""
    root = Path(tempfile.mkdtemp(prefix="code-"))
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    for folder in {parent for name in files for parent in Path(name).parents}:
        for entry in (beside / folder).glob("*") if beside else ():
            if entry.suffix != ".py" and entry.name != "__pycache__" and not (root / folder / entry.name).exists():
                (root / folder / entry.name).symlink_to(entry)
    return root


def loaded_digest(welcome: Welcome) -> str:
    """Of the modules of the agent's own package that have been imported."""
    top = (welcome.module or "").partition(":")[0].partition(".")[0]
    files = [
        getattr(module, "__file__", None)
        for name, module in sorted(sys.modules.items())
        if name.partition(".")[0] == top
    ]
    return digest_of(b"".join(Path(file).read_bytes() for file in files if file and Path(file).is_file()))


def _pin(files: Mapping[str, bytes], folder: Path) -> None:
    """A module that a step imports late is still this version's, although its file has been saved since."""
    sources = {str(folder / name): content for name, content in files.items()}

    class Loader(machinery.SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType | None:
            source = sources.get(self.path)
            return super().get_code(fullname) if source is None else self.source_to_code(source, self.path)

    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (Loader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )

    def hook(path: str) -> Any:
        if not Path(path).is_relative_to(folder):
            raise ImportError
        return finder(path)

    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.pop(str(folder), None)


def load(welcome: Welcome, folder: Path | None, *, old: bool = False) -> Agent:
    """`folder` has the newest files, on a laptop."""
    if welcome.files and folder and not old:
        _pin(welcome.files, folder)
    elif welcome.files:
        folder = _written(welcome.files, folder)
    if folder and (folder / CODE_ARCHIVE).is_file():
        # A ConfigMap has no folders. Unpacked, the code finds its data files as it does on a laptop.
        try:
            shutil.unpack_archive(folder / CODE_ARCHIVE, folder := Path(tempfile.mkdtemp(prefix="code-")))
        except shutil.ReadError:
            raise HiveletError(Reason.INVALID_CODE, f"`{CODE_ARCHIVE}` is no zip file. Deploy it again.") from None
    if folder:
        sys.path.insert(0, str(folder))
    module_name, _, attribute = (welcome.module or f"{_INLINE}:agent").partition(":")
    try:
        module = importlib.import_module(module_name) if welcome.inline is None else _execute(welcome.inline)
    except HiveletError:
        raise
    except (Exception, SystemExit) as error:
        raise HiveletError(Reason.INVALID_CODE, users_traceback(error)) from None
    agent = getattr(module, attribute, None)
    if not isinstance(agent, Agent):
        raise HiveletError(Reason.INVALID_CODE, f"The code must define `{attribute} = hivelet.Agent()`.")
    return agent


def _execute(source: str) -> ModuleType:
    filename = "spec.code.inline"
    module = sys.modules[_INLINE] = ModuleType(_INLINE)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), module.__dict__)
    return module
