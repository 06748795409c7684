"""From a manifest's `code` to its `Agent`."""

import importlib
import linecache
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Welcome
from hivelet.resources.common import CODE_ARCHIVE
from hivelet.sdk.agent import Agent
from hivelet.sdk.failures import users_traceback

_INLINE = "hivelet_inline"


def load(welcome: Welcome, folder: Path | None) -> Agent:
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
