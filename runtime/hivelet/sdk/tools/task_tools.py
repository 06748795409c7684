"""Calls a task's tools and offers them to a model. They may be built-in, the agent's own, remote or other agents."""

import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import ValidationError

from hivelet import limits
from hivelet.base.values import Json, digest
from hivelet.errors import HiveletError, Reason, error_summary, suggest
from hivelet.protocol import tool_results
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import TEXT_REQUEST
from hivelet.protocol.worker.effects import AuthorizeTool, ListTools, Recommend, UseTool
from hivelet.resources.spec.tools import CODE_TOOLS, READ_ONLY, READ_SKILL, covers
from hivelet.sdk.children import child_input, run_child
from hivelet.sdk.functions import Function, OwnTool
from hivelet.sdk.llm.tool_specs import Toolbox, ToolSpec
from hivelet.sdk.memory import Memory
from hivelet.sdk.request_files import listed
from hivelet.sdk.runtime.attempt import Attempt
from hivelet.sdk.tools import sandbox, skills
from hivelet.sdk.tools.built_in import TOOLS, ReadFile, RecommendTool
from hivelet.sdk.tools.memory import MemoryTool
from hivelet.sdk.tools.own_calls import call_own_tool, perform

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

    def __init__(self, attempt: Attempt, apply: Apply) -> None:
        self._attempt = attempt
        self._journal = attempt.journal
        self._grant = attempt.task_config.grant
        self._apply = apply
        self._workspace = attempt.workspace
        self._skills = attempt.task_config.skills
        self._built_in = {**TOOLS, READ_SKILL: skills.ReadSkill} if self._skills else TOOLS

    async def use(self, name: str, args: dict[str, Json]) -> Json:
        """Calls a remote, own or built-in tool by name, and returns its result."""
        return (await self._outcome(name, args)).value

    async def _outcome(self, name: str, args: dict[str, Json], *, for_model: bool = False) -> Outcome:
        if "/" in name:
            stored = await self._journal.remote(UseTool, name, args, tool=name[:200], args=args)
            outcome = await tool_results.whole(stored, self._workspace.read)
            await self._workspace.fetch(outcome.files)
            return outcome
        if own := self._attempt.tools.get(name):
            return await self._use_own(own, args)
        if name not in self._built_in:
            raise HiveletError(
                Reason.DENIED, f"There is no tool `{name}`. {suggest(name, [*self._built_in, *self._attempt.tools])}"
            )
        try:
            tool = self._built_in[name].model_validate(args)
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{name}`: {error_summary(error)}.") from None
        if isinstance(tool, MemoryTool):
            return Outcome(value=await tool.run(Memory(self._journal, as_tool=True)))
        if isinstance(tool, RecommendTool):
            return await self._journal.remote(Recommend, name, args, purpose=tool.purpose)
        if isinstance(tool, skills.ReadSkill):
            return await perform(self._attempt, name, args, partial(tool.run, self._attempt))
        # The guardian sees the defaults too. An approval of `read_file` in storage format 1 covers only its path.
        shown = tool.model_dump(exclude_unset=isinstance(tool, ReadFile))
        if for_model and isinstance(tool, ReadFile) and "source" not in args:
            tool.source = False

        async def run() -> Outcome:
            if name in CODE_TOOLS and self._grant.has_sandbox:
                return await sandbox.run(self._attempt, name, shown)
            moved = {}
            if "path" in shown and self._grant.has_sandbox:
                moved["path"] = sandbox.path_outside(self._workspace.root, shown["path"])
            await self._journal.remote(AuthorizeTool, name, args, tool=name, args=shown | moved)
            try:
                return await tool.model_copy(update=moved).run(self._workspace)
            except FileNotFoundError:
                similar = suggest(wanted := (shown | moved).get("path", ""), await self._workspace.snapshot())
                raise HiveletError(Reason.TOOL_ERROR, f"There is no file `{wanted}`. {similar}") from None
            except (OSError, ValueError) as error:
                cause = str(error).replace(f"{self._workspace.root}/", "")
                raise HiveletError(Reason.TOOL_ERROR, f"`{name}` failed: {cause}") from None

        return await perform(self._attempt, name, args, run)

    async def _ask(self, name: str, args: dict[str, Json]) -> Outcome:
        outcome = await run_child(self._attempt, name, child_input(name, args))
        files = listed("It returned the files", sorted(f"inputs/{name}/{path}" for path in outcome.files))
        return Outcome(value=outcome.value, text="".join(files) or None)

    async def _use_own(self, tool: OwnTool, args: dict[str, Json]) -> Outcome:
        function = tool.function
        values = function.pick(args)
        if unknown := [] if function.takes_any or "input" in function.named else sorted(args.keys() - values.keys()):
            message = f"The {function.title} has no parameter `{unknown[0]}`. {suggest(unknown[0], function.named)}"
            raise HiveletError(Reason.INVALID_INPUT, message)
        bound = function.bind(values)
        call = partial(self._apply, function, bound)
        return await call_own_tool(self._attempt, function.name, args, function.shown(bound), tool.traits, call)

    async def toolbox(self, names: Sequence[str]) -> Toolbox:
        """Returns a toolbox that offers the named tools and agents to a model.

        Raises `Denied` if one is not granted.
        """
        attempt, grant = self._attempt, self._grant
        local = [name for name in names if name in self._built_in or name in attempt.tools]
        asked = [name for name in names if name not in local]
        for name in asked:
            if not (
                name in grant.agents or covers(grant.tools, name) or any(covers([name], own) for own in grant.tools)
            ):
                fix = suggest(name, [*grant.tools, *grant.agents, *attempt.tools])
                raise HiveletError(Reason.DENIED, f"`{name}` is not among this agent's `tools` or `agents`. {fix}")
        remote = (await self._journal.remote(ListTools, "tools", asked, patterns=asked)).value if asked else []
        found = {each["name"]: each for each in remote if "unavailable" not in each}
        notes = [
            f"The tools of the server `{each['name']}` are not available now. If the request needs them, say so."
            for each in remote
            if "unavailable" in each
        ]
        notes += [skills.offer(self._skills)] if self._skills and READ_SKILL in local else []
        specs = list(map(self._spec, local))
        for name in (name for name in asked if name in grant.agents):
            description = f"Asks the agent {name}. {attempt.task_config.peers.get(name, '')}".strip()
            parameters = found.pop(name, {}).get("parameters", TEXT_REQUEST)
            specs.append(ToolSpec(function_name(f"ask_{name}"), description, parameters, partial(self._ask, name)))
        for name, tool in found.items():
            description = attempt.remote_tools.get(name) or tool["description"]
            call, is_read_only = partial(self._outcome, name), tool.get("readOnly", False)
            specs.append(ToolSpec(function_name(name), description, tool["parameters"], call, is_read_only))
        return Toolbox(specs, self._report, notes)

    async def _built_in_for_model(self, name: str, args: dict[str, Any]) -> Outcome:
        # Without a default limit, an endless program would use all the task's time, and leave none for a fix.
        limit = {"seconds": limits.MODEL_PROGRAM_SECONDS} if name in CODE_TOOLS and not args.get("seconds") else {}
        outcome = await self._outcome(name, args | limit, for_model=True)
        # The model gets such a file in the form that it takes, which has the text.
        is_shown = name in ("read_file", READ_SKILL) and outcome.files
        return Outcome(value="", files=outcome.files) if is_shown else outcome

    def _spec(self, name: str) -> ToolSpec:
        if own := self._attempt.tools.get(name):
            description, call = inspect.getdoc(own.function.call) or "", partial(self._outcome, name)
            return ToolSpec(function_name(name), description, own.function.schema(), call, own.traits.read_only)
        tool = self._built_in[name]
        description = (self._grant.has_sandbox and sandbox.DESCRIPTIONS.get(name)) or tool.__doc__ or ""
        parameters, built_in = tool.model_json_schema(), partial(self._built_in_for_model, name)
        # The schema would repeat the description, and would show defaults that apply only to code.
        del parameters["description"]
        if self._grant.has_sandbox:
            # A kernel has variables for that, and small models fill this argument in place of the code.
            parameters["properties"].pop("input", None)
        parameters["properties"].get("source", {}).pop("default", None)
        return ToolSpec(name, description, parameters, built_in, name in READ_ONLY)

    async def _report(self, function: str) -> None:
        tool = function.replace("__", "/", 1)[:200]
        if not covers(self._grant.tools, tool):
            with suppress(HiveletError):
                await self._journal.remote(AuthorizeTool, tool, None, tool=tool, args={}, is_report=True)
