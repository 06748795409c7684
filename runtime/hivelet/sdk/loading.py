"""From a manifest's `code` to its `Agent`."""

import importlib
import linecache
import sys
from pathlib import Path
from types import ModuleType

from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Welcome
from hivelet.sdk.agent import Agent
from hivelet.sdk.failures import users_traceback

_INLINE = "hivelet_inline"


def load(welcome: Welcome, folder: Path | None) -> Agent:
    if folder:
        sys.path.insert(0, str(folder))
    module_name, _, attribute = (welcome.module or f"{_INLINE}:agent").partition(":")
    try:
        module = importlib.import_module(module_name) if welcome.inline is None else _execute(welcome.inline)
    except HiveletError:
        raise
    except Exception as error:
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
