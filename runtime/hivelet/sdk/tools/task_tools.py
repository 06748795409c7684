"""Calls a task's tools and offers them to a model. They may be built-in, the agent's own, remote or other agents."""

import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from pydantic import ValidationError

from hivelet import limits
from hivelet.base.values import Json, as_text, digest
from hivelet.errors import HiveletError, Reason, error_summary, suggest
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import TEXT_REQUEST
from hivelet.protocol.worker.effects import AuthorizeTool, ListTools, Recommend, UseTool
from hivelet.resources.spec.tools import covers
from hivelet.sdk.functions import Function, OwnTool
from hivelet.sdk.llm.tool_specs import Toolbox, ToolSpec
from hivelet.sdk.memory import Memory
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.tools.built_in import TOOLS, RecommendTool
from hivelet.sdk.tools.memory import MemoryTool

Apply = Callable[[Function, dict[str, Any]], Awaitable[Json]]


def function_name(tool: str) -> str:
    """Returns the name under which a model sees a tool.

    Providers allow up to 64 letters, digits, `_` and `-`. A server's name never has `_`, so `__` can replace the `/`.
    """
    name = tool.replace("/", "__", 1)
    if re.fullmatch(r"[-\w]{1,64}", name, re.ASCII):
        return name
    return f"{re.sub(r'[^-A-Za-z0-9]', '_', name)[:55]}_{digest(tool)[:8]}"


class TaskTools:
    """Calls the tools of one task, with each call checked by the guardian and recorded in the journal."""

    def __init__(self, attempt: Attempt, apply: Apply, call: Callable[[str, Json], Awaitable[Json]]) -> None:
        self._attempt = attempt
        self._journal = attempt.journal
        self._grant = attempt.task_config.grant
        self._apply = apply
        self._call = call

    async def use(self, name: str, args: dict[str, Json]) -> Json:
        """Calls a remote, own or built-in tool by name, and returns its result."""
        if "/" in name:
            return (await self._remote(name, args)).value
        if own := self._attempt.tools.get(name):
            return await self._use_own(own, args)
        if name not in TOOLS:
            raise HiveletError(
                Reason.DENIED, f"There is no tool `{name}`. {suggest(name, [*TOOLS, *self._attempt.tools])}"
            )
        try:
            tool = TOOLS[name].model_validate(args)
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{name}`: {error_summary(error)}.") from None
        if isinstance(tool, MemoryTool):
            return await tool.run(Memory(self._journal, as_tool=True))
        if isinstance(tool, RecommendTool):
            return (await self._journal.remote(Recommend, name, args, purpose=tool.purpose)).value

        async def run() -> Json:
            await self._journal.remote(AuthorizeTool, name, args, tool=name, args=tool.model_dump())
            root = self._attempt.workspace.root
            try:
                return await tool.run(root)
            except (OSError, ValueError) as error:
                cause = str(error).replace(f"{root}/", "")
                raise HiveletError(Reason.TOOL_ERROR, f"`{name}` failed: {cause}") from None

        return await self._journal.local("tool", name, args, run)

    async def _remote(self, name: str, args: dict[str, Json]) -> Outcome:
        return await self._journal.remote(UseTool, name, args, tool=name[:200], args=args)

    async def _remote_for_model(self, name: str, args: dict[str, Json]) -> Json:
        outcome = await self._remote(name, args)
        return f"{outcome.text}\n{as_text(outcome.value)}" if outcome.text else outcome.value

    async def _use_own(self, tool: OwnTool, args: dict[str, Json]) -> Json:
        function, at_most_once = tool.function, not tool.traits.idempotent
        values = function.pick(args)
        if unknown := [] if function.takes_any or "input" in function.named else sorted(args.keys() - values.keys()):
            message = f"The {function.title} has no parameter `{unknown[0]}`. {suggest(unknown[0], function.named)}"
            raise HiveletError(Reason.INVALID_INPUT, message)
        bound = function.bind(values)

        async def run() -> Json:
            was_interrupted = at_most_once and self._journal.recorded()
            await self._journal.remote(
                AuthorizeTool, function.name, args, tool=function.name, args=function.shown(bound), own=tool.traits
            )
            if was_interrupted:
                message = f"The worker died during `{function.name}`, which may or may not have had its effect."
                raise HiveletError(Reason.OUTCOME_UNKNOWN, message)
            with self._attempt.activity.pinned() if at_most_once else nullcontext():
                return await self._apply(function, bound)

        return await self._journal.local("tool", function.name, args, run)

    async def toolbox(self, names: Sequence[str]) -> Toolbox:
        """Returns a toolbox that offers the named tools and agents to a model.

        Raises `Denied` if one is not granted.
        """
        attempt, grant = self._attempt, self._grant
        local = [name for name in names if name in TOOLS or name in attempt.tools]
        asked = [name for name in names if name not in local]
        for name in asked:
            if not (
                name in grant.agents or covers(grant.tools, name) or any(covers([name], own) for own in grant.tools)
            ):
                fix = suggest(name, [*grant.tools, *grant.agents, *attempt.tools])
                raise HiveletError(Reason.DENIED, f"`{name}` is not among this agent's `tools` or `agents`. {fix}")
        listed = (await self._journal.remote(ListTools, "tools", asked, patterns=asked)).value if asked else []
        found = {each["name"]: each for each in listed if "unavailable" not in each}
        notes = [
            f"The tools of the server `{each['name']}` are not available now. If the request needs them, say so."
            for each in listed
            if "unavailable" in each
        ]
        specs = [
            ToolSpec(function_name(name), *self._described(name), partial(self._for_model, name)) for name in local
        ]
        for name in (name for name in asked if name in grant.agents):
            description = f"Asks the agent {name}. {attempt.task_config.peers.get(name, '')}".strip()
            parameters = found.pop(name, {}).get("parameters", TEXT_REQUEST)
            specs.append(ToolSpec(function_name(f"ask_{name}"), description, parameters, partial(self._call, name)))
        for name, tool in found.items():
            description = attempt.remote_tools.get(name) or tool["description"]
            call = partial(self._remote_for_model, name)
            specs.append(ToolSpec(function_name(name), description, tool["parameters"], call))
        return Toolbox(specs, self._report, notes)

    async def _for_model(self, name: str, args: dict[str, Any]) -> Json:
        # Without a default limit, an endless program would use all the task's time, and leave none for a fix.
        limit = {"seconds": limits.MODEL_PROGRAM_SECONDS} if name == "run_python" and not args.get("seconds") else {}
        return await self.use(name, args | limit)

    def _described(self, name: str) -> tuple[str, dict[str, Any]]:
        if own := self._attempt.tools.get(name):
            return inspect.getdoc(own.function.call) or "", own.function.schema()
        return TOOLS[name].__doc__ or "", TOOLS[name].model_json_schema()

    async def _report(self, function: str) -> None:
        tool = function.replace("__", "/", 1)[:200]
        if not covers(self._grant.tools, tool):
            with suppress(HiveletError):
                await self._journal.remote(AuthorizeTool, tool, None, tool=tool, args={})
