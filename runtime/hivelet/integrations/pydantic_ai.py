"""Runs a pydantic-ai agent on Hivelet, through a capability that replaces its model and wraps its tools."""

# ruff: noqa: E402
from hivelet.integrations.versions import require_supported

require_supported("pydantic-ai")

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

import pydantic_ai
from pydantic import TypeAdapter
from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolDenied, direct, messages
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ReinjectSystemPrompt
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.output import OutputContext
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.integrations.agents import DeclaredTraits, Factory, agent_for, check_options
from hivelet.integrations.calls import ToolRefused, as_data, call_tool, model_client, request_approval
from hivelet.integrations.environment import runs_tasks, set_placeholder_keys
from hivelet.integrations.scopes import Scope, current_scope
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context
from hivelet.sdk.llm.openai_request import AUTO

__all__ = ["durable"]
_RUN_OPTIONS = ("usage_limits", "model_settings", "output_type", "instructions", "toolsets", "retries", "metadata")
_TOOL_RETURN: TypeAdapter[messages.ToolReturn[Any]] = TypeAdapter(messages.ToolReturn)


class _LinkModel(OpenAIChatModel):
    """Sends a model's requests over the link, with the settings of the model that it replaces."""

    @classmethod
    def replacing(cls, scope: Scope, model: Model | str | None) -> "_LinkModel":
        model = model.models[0] if isinstance(model, FallbackModel) else model
        name = model.model_name if isinstance(model, Model) else (model or AUTO).split(":", 1)[-1]
        provider = OpenAIProvider(openai_client=model_client(scope, lambda: name))
        settings = model.settings if isinstance(model, Model) else None
        return cls(AUTO, provider=provider, profile={"supports_thinking": True}, settings=settings)


def _recorded(result: Any) -> dict[str, Json]:
    is_rich = isinstance(result, messages.ToolReturn)
    dumped = _TOOL_RETURN.dump_python(result if is_rich else messages.ToolReturn(result), mode="json", fallback=str)
    return {"toolReturn": dumped} if is_rich else {"result": dumped["return_value"]}


def _replayed(record: dict[str, Json]) -> Any:
    if "approvalRequired" in record:
        raise ApprovalRequired(record["approvalRequired"])
    if "deferred" in record:
        raise CallDeferred(record["deferred"], kind=record["kind"])
    if "toolReturn" in record:
        return _TOOL_RETURN.validate_python(record["toolReturn"])
    return _TOOL_RETURN.validate_python({"return_value": record["result"]}).return_value


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    """Passes each call of a tool through the guardian and the journal."""

    scope: Scope
    written: dict[str, Json]
    """The arguments as the model wrote them, by the id of the call."""

    def _keep(self, id: str | None, name: str, result: Json) -> None:
        if self.scope.is_main and id in self.written:
            self.scope.run.conversation.keep_call(id, name, self.written[id], as_text(result))

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def body() -> dict[str, Json]:
            try:
                return _recorded(await self.wrapped.call_tool(name, tool_args, ctx, tool))
            except ApprovalRequired as pause:
                return {"approvalRequired": as_data(pause.metadata)}
            except CallDeferred as pause:
                return {"deferred": as_data(pause.metadata), "kind": pause.kind}

        id = ctx.tool_call_id
        try:
            record = await call_tool(self.scope, id, name, self.written.get(id or ""), tool_args, body)
        except ToolRefused as refusal:
            self._keep(id, name, refusal.for_model)
            raise ToolFailed(str(refusal)) from None
        result = _replayed(record)
        self._keep(id, name, record["toolReturn"]["return_value"] if "toolReturn" in record else record["result"])
        return result


@dataclass
class _Durability(AbstractCapability[Any]):
    """Connects one run of an agent to the task."""

    scope: Scope
    written: dict[str, Json] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedToolset(toolset, self.scope, self.written)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Another capability may have chosen a model of its own for this request.
        if isinstance(request_context.model, _LinkModel):
            return request_context
        return replace(request_context, model=_LinkModel.replacing(self.scope, request_context.model))

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: messages.ToolCallPart, tool_def: Any, args: dict[str, Any]
    ) -> dict[str, Any]:
        self.written[call.tool_call_id] = call.args_as_dict()
        return args

    async def wrap_output_process(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: Any,
        handler: Callable[[Any], Awaitable[Any]],
    ) -> Any:
        """Treats an output function as a tool, because the model chooses its arguments and it may have side effects."""
        if not output_context.has_function or ctx.partial_output:
            return await handler(output)
        fresh: list[Any] = []

        async def body() -> dict[str, Json]:
            fresh.append(await handler(output))
            return _recorded(fresh[0])

        call, name = output_context.tool_call, output_context.function_name or "output"
        shown = data if isinstance(data := as_data(output), dict) else {"output": data}
        id, written = (call.tool_call_id, call.args_as_dict()) if call else (None, None)
        record = await call_tool(self.scope, id, name, written, shown, body)
        return fresh[0] if fresh else _replayed(record)

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        """Asks for an approval of each call that needs one, and asks the caller for each external call's result."""
        results = DeferredToolResults()
        for call in requests.approvals:
            id, name = call.tool_call_id, call.tool_name
            details = requests.metadata.get(id)
            why = f"The agent's code requires approval for `{name}`: {as_text(as_data(details))}" if details else None
            try:
                await request_approval(self.scope, name, call.args_as_dict(), why, id)
                results.approvals[id] = True
            except ToolRefused as refusal:
                results.approvals[id] = ToolDenied(refusal.for_model)
        for call in requests.calls:
            question = f"The agent needs the result of `{call.tool_name}`, with {call.args_as_json_str()}."
            with self.scope.at_call("question", call.tool_call_id):
                results.calls[call.tool_call_id] = await Context(self.scope.run.attempt).ask(question)
        return results


def _install() -> None:
    """Adds the capability to each agent that runs inside a durable one, such as an agent that a tool delegates to."""
    usual_iter: Callable[..., Any] = pydantic_ai.Agent.iter
    usual_direct_model = direct._prepare_model

    @wraps(usual_iter)
    @asynccontextmanager
    async def iter(self: pydantic_ai.Agent[Any, Any], *args: Any, **options: Any) -> AsyncIterator[Any]:
        if (outer := current_scope()) is None:
            async with usual_iter(self, *args, **options) as run:
                yield run
            return
        scope = outer.for_loop(self.name)
        # A model that a capability selects is replaced before each request.
        if options.get("model") or self.root_capability.get_model() is None:
            options["model"] = _LinkModel.replacing(scope, options.get("model") or self.model)
        options["capabilities"] = [*(options.get("capabilities") or ()), _Durability(scope)]
        with scope.entered():
            async with usual_iter(self, *args, **options) as run:
                yield run

    def direct_model(model: Any, instrument: Any) -> Model:
        scope = current_scope()
        return usual_direct_model(_LinkModel.replacing(scope.for_loop(None), model) if scope else model, instrument)

    setattr(pydantic_ai.Agent, "iter", iter)  # noqa: B010
    direct._prepare_model = direct_model
    set_placeholder_keys()
    if runs_tasks():
        os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", PYDANTIC_AI_NO_BANNER="1")


def _past(history: list[dict[str, Json]]) -> Iterator[messages.ModelMessage]:
    names: dict[str, str] = {}
    for each in history:
        if each["role"] == "user":
            yield messages.ModelRequest([messages.UserPromptPart(each["content"])])
        elif each["role"] == "tool":
            id = each["tool_call_id"]
            yield messages.ModelRequest([messages.ToolReturnPart(names.get(id, ""), each["content"], id)])
        elif each["role"] == "assistant":
            parts: list[messages.ModelResponsePart] = [messages.TextPart(each["content"])] if each["content"] else []
            for call in each.get("tool_calls", []):
                names[call["id"]] = call["function"]["name"]
                parts.append(messages.ToolCallPart(names[call["id"]], call["function"]["arguments"], call["id"]))
            yield messages.ModelResponse(parts)


def durable(
    agent: pydantic_ai.Agent[Any, Any],
    /,
    *,
    deps: Factory | None = None,
    read_only: Sequence[str] = (),
    idempotent: Sequence[str] = (),
    untrusted: Sequence[str] = (),
    stream: bool = True,
    **options: Any,
) -> Agent:
    """Returns a Hivelet `Agent` that answers each request with a pydantic-ai agent.

        agent = durable(support, deps=lambda ctx: Customer(name=ctx.user))

    `deps` builds the agent's dependencies from the task's context. `read_only`, `idempotent` and `untrusted` name the
    tools that have those traits of `@agent.tool`. With `stream=False`, the caller gets only the finished answer. Other
    options, such as `usage_limits`, go to the agent's `run`.
    """
    if not isinstance(agent, pydantic_ai.Agent):
        raise HiveletError(Reason.INVALID_CODE, f"`durable` takes a pydantic-ai `Agent`, not `{type(agent).__name__}`.")
    if deps is None and agent.deps_type not in (object, type(None)):
        message = "The agent has a `deps_type`. Say how to build it, as in `durable(agent, deps=lambda ctx: ...)`."
        raise HiveletError(Reason.INVALID_CODE, message)
    check_options(options, _RUN_OPTIONS)

    async def answer(scope: Scope) -> object:
        conversation, more = scope.run.conversation, dict(options)
        history = await conversation.history()
        if notes := [each["content"] for each in history if each["role"] == "system"]:
            own = more.get("instructions") or []
            more["instructions"] = [*(own if isinstance(own, list | tuple) else [own]), *notes]
        # Text that a validator or an output function may yet reject or change must not reach the caller.
        scope.streams &= not agent._output_validators and more.get("output_type", agent.output_type) is str
        result = await agent.run(
            await conversation.request(),
            message_history=list(_past(history)),
            deps=scope.run.dependencies.value,
            capabilities=[ReinjectSystemPrompt()] if history else [],
            infer_name=False,
            **more,
        )
        return result.output

    tools = (name for each in agent.toolsets if isinstance(each, pydantic_ai.FunctionToolset) for name in each.tools)
    return agent_for(answer, deps, DeclaredTraits(read_only, idempotent, untrusted), stream, tools)


_install()
