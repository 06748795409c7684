"""From a manifest's `code` to what handles its tasks."""

import importlib
import linecache
import sys
from pathlib import Path
from types import ModuleType

from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Welcome
from hivelet.link.records import Outcome
from hivelet.sdk.agent import Agent, handler_of
from hivelet.sdk.attempt import Attempt, Handler
from hivelet.sdk.context import Context
from hivelet.sdk.failures import users_traceback
from hivelet.values import Json, as_text

_INLINE = "hivelet_inline"
_LISTED_FILES = 50


def file_list(attempt: Attempt) -> list[str]:
    """The paragraph, if any, that tells a model with tools which files it has."""
    paths = sorted(attempt.inputs) if attempt.brief.grant.tools else []
    more = [f"and {len(paths) - _LISTED_FILES} more"] if len(paths) > _LISTED_FILES else []
    return ["Files: " + ", ".join([*(f"inputs/{path}" for path in paths[:_LISTED_FILES]), *more])] if paths else []


async def tool_loop(attempt: Attempt) -> Outcome:
    """An Agent with no code."""
    ctx, grant = Context(attempt), attempt.brief.grant
    data: dict[str, Json] = {key: value for key, value in ctx.input.items() if key != "text"}
    paragraphs = [as_text(part) for part in (ctx.input.get("text"), data) if part]
    prompt = "\n\n".join([*paragraphs, *file_list(attempt)]) or "Follow your instructions."
    return await attempt.in_workspace(lambda: ctx.invoke(prompt, tools=[*grant.tools, *grant.agents]))


def load(welcome: Welcome, folder: Path | None) -> Handler:
    if welcome.inline is None and welcome.module is None:
        return tool_loop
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
    return handler_of(agent)


def _execute(source: str) -> ModuleType:
    filename = "spec.code.inline"
    module = sys.modules[_INLINE] = ModuleType(_INLINE)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), module.__dict__)
    return module
