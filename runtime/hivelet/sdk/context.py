"""What a task's code has at hand."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, overload

from pydantic import ValidationError

from hivelet.errors import HiveletError, Reason, suggest
from hivelet.link import messages as m
from hivelet.link.records import Job
from hivelet.resources.tools import covers
from hivelet.sdk.attempt import Attempt
from hivelet.sdk.conversation import Offer, Toolbox, complaints, converse
from hivelet.sdk.tools import TOOLS
from hivelet.values import as_json, as_text, digest

T = TypeVar("T")
_REQUEST = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The request, with all that it needs to know."}},
    "required": ["text"],
}


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A plain function runs in a thread, so that it holds up neither other tasks nor the heartbeat."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


def _function_name(tool: str) -> str:
    """Providers take 64 letters, digits, `_` and `-`. No server's name has `_`, so `__` is unambiguous."""
    name = tool.replace("/", "__", 1)
    return (
        name
        if re.fullmatch(r"[-\w]{1,64}", name, re.ASCII)
        else f"{re.sub(r'[^-A-Za-z0-9]', '_', name)[:55]}_{digest(tool)[:8]}"
    )


class Context:
    """One task. All that goes through it is journaled, so it is not done again after a crash."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._journal = attempt.journal

    @property
    def input(self) -> dict[str, Any]:
        """The request. Its text, if it has any, is under `"text"`."""
        return self._attempt.job.input

    @property
    def user(self) -> str | None:
        """The person whom the run's caller named in its message's `metadata.user`."""
        return self._attempt.brief.origin.user or None

    @property
    def files(self) -> Path:
        """The task's folder. Its files are in `inputs/`, and what it leaves in `outputs/` goes to its caller."""
        return self._attempt.workspace.root

    @overload
    async def step(self, fn: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T: ...
    @overload
    async def step(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T: ...
    async def step(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs `fn` and journals its value, which must be JSON, or its exception."""
        name = getattr(fn, "__name__", type(fn).__name__)
        return await self._journal.local("step", name, (args, kwargs), partial(call_function, fn, *args, **kwargs))

    @overload
    async def invoke(
        self, prompt: str, *, system: str | None = ..., model: str | None = ..., tools: Sequence[str] = ...
    ) -> str: ...
    @overload
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = ...,
        model: str | None = ...,
        tools: Sequence[str] = ...,
        output: type[T],
    ) -> T: ...
    async def invoke(
        self,
        prompt: str,
        *,
        system: str | None = None,
        model: str | None = None,
        tools: Sequence[str] = (),
        output: type[Any] | None = None,
    ) -> Any:
        """Asks a model, which may use the tools and agents named in `tools`.

        `system` defaults to the manifest's `instructions`, and `model` names a CapabilityProfile.
        With `output`, the reply is constrained to that type's JSON schema, and validated.
        """
        system = self._attempt.brief.instructions if system is None else system
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": as_text(as_json(prompt, "The prompt", Reason.INVALID_INPUT))})
        offers = [self._offer(name) for name in tools if "/" not in name]
        offers += await self._remote_offers([name for name in tools if "/" in name])
        return await converse(self._journal, messages, model, Toolbox(offers, self._report), output)

    async def _remote_offers(self, patterns: list[str]) -> list[Offer]:
        granted = self._attempt.brief.grant.tools
        for pattern in patterns:
            if not (covers(granted, pattern) or any(covers([pattern], tool) for tool in granted)):
                raise self._not_granted(pattern)
        found = (await self._journal.remote(m.Discover, "tools", patterns, patterns=patterns)).value if patterns else []
        return [
            Offer(_function_name(tool["name"]), tool["description"], tool["parameters"], self._calling(tool["name"]))
            for tool in found
        ]

    def _calling(self, tool: str) -> Callable[[dict[str, Any]], Awaitable[Any]]:
        return lambda args: self.tool(tool, **args)

    async def _report(self, function: str) -> None:
        tool = function.replace("__", "/", 1)[:200]
        if not covers(self._attempt.brief.grant.tools, tool):
            with suppress(HiveletError):
                await self._journal.remote(m.Permit, tool, None, tool=tool, args={})

    def _not_granted(self, name: str) -> HiveletError:
        grant = self._attempt.brief.grant
        fix = suggest(name, [*grant.tools, *grant.agents])
        return HiveletError(Reason.DENIED, f"`{name}` is not among this agent's `tools` or `agents`. {fix}")

    def _offer(self, name: str) -> Offer:
        if tool := TOOLS.get(name):
            return Offer(name, tool.__doc__ or "", tool.model_json_schema(), self._calling(name))
        brief = self._attempt.brief
        if name not in brief.grant.agents:
            raise self._not_granted(name)
        description = f"Asks the agent {name}. {brief.peers.get(name, '')}".strip()
        return Offer(f"ask_{name}"[:64], description, _REQUEST, partial(self.call, name))

    async def tool(self, name: str, /, **args: Any) -> Any:
        """Calls one of the agent's tools."""
        args = as_json(args, f"An argument of `{name}`", Reason.INVALID_INPUT)
        if "/" in name:
            return (await self._journal.remote(m.UseTool, name, args, tool=name[:200], args=args)).value
        if name not in TOOLS:
            raise HiveletError(Reason.DENIED, f"There is no tool `{name}`. {suggest(name, TOOLS)}")
        try:
            tool = TOOLS[name].model_validate(args)
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{name}`: {complaints(error)}.") from None

        async def run() -> Any:
            await self._journal.remote(m.Permit, name, args, tool=name, args=tool.model_dump())
            try:
                return await tool.run(self.files)
            except (OSError, ValueError) as error:
                cause = str(error).replace(f"{self.files}/", "")
                raise HiveletError(Reason.TOOL_ERROR, f"`{name}` failed: {cause}") from None

        return await self._journal.local("tool", name, args, run)

    async def call(
        self,
        name: str,
        input: Mapping[str, Any] | str | None = None,
        *,
        task: str | None = None,
        plan: Sequence[Mapping[str, Any]] | None = None,
    ) -> Any:
        """Runs a child task on an agent or a swarm, and gives its result. Its failure raises `TaskFailed`.

        Text is short for `{"text": ...}`. The files that the child leaves land in `inputs/NAME/`.
        """
        given = {"text": input} if isinstance(input, str) else input or {}
        job = as_json({"input": given, "entry": task, "plan": plan}, f"The input for `{name}`", Reason.INVALID_INPUT)
        try:
            outcome = await self._journal.call(name, Job.model_validate(job))
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong call of `{name}`: {complaints(error)}.") from None
        await self._attempt.workspace.fetch({f"inputs/{name}/{path}": file for path, file in outcome.files.items()})
        return outcome.value

    async def progress(self, text: str) -> None:
        """Tells the run's caller how it is going."""
        await self._journal.remote(m.Progress, "progress", None, text=str(text).encode(errors="replace").decode())
