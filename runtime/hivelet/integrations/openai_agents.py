"""Runs an agent of the OpenAI Agents SDK on Hivelet, through a runner that replaces its models and wraps its tools."""

# ruff: noqa: E402
from hivelet.integrations.versions import require_supported

require_supported("openai-agents")

import copy
import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial, wraps
from typing import Any

import agents
from agents import FunctionTool, ItemHelpers, OpenAIChatCompletionsModel, RunConfig, RunContextWrapper
from agents.function_schema import function_schema
from agents.run import AgentRunner, CallModelData, ModelInputData, set_default_agent_runner
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from pydantic import BaseModel

from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.integrations.agents import DeclaredTraits, Factory, agent_for, check_options
from hivelet.integrations.calls import ToolRefused, as_data, call_tool, model_client, request_approval
from hivelet.integrations.environment import runs_tasks, set_placeholder_keys
from hivelet.integrations.openai_agents_mcp import connect
from hivelet.integrations.scopes import Scope, current_scope
from hivelet.sdk.agent import Agent
from hivelet.sdk.functions import Function
from hivelet.sdk.llm.openai_request import AUTO

__all__ = ["durable"]
_RUN_OPTIONS = ("max_turns", "hooks", "run_config", "error_handlers")


@lru_cache(maxsize=1_000)
def _parameters(function: Callable[..., Any]) -> type[BaseModel]:
    return function_schema(function, use_docstring_info=False, strict_json_schema=False).params_pydantic_model


def _arguments(tool: FunctionTool, written: str) -> dict[str, Any]:
    """Returns the arguments as the tool's function receives them or, if they are invalid, as the model wrote them."""
    try:
        parsed = json.loads(written or "{}")
    except ValueError:
        parsed = written
    if not isinstance(parsed, dict):
        return {"input": parsed}
    if function := getattr(tool, "__wrapped__", None):
        with suppress(ValueError, TypeError):
            return dict(_parameters(function)(**parsed))
    return parsed


def _recorded(tool: FunctionTool, output: Any) -> dict[str, Json]:
    """Records a tool's output, so that a replay gives the model the same text and, if it can, the same object."""
    data = as_data(output)
    if data == output:
        return {"result": data}
    if function := getattr(tool, "__wrapped__", None):
        with suppress(HiveletError, TypeError):
            typed = Function(function, "tool")
            if typed.load(stored := typed.dump(output)) == output:
                return {"typed": stored}
    is_data = tool.output_json_schema or ItemHelpers._convert_tool_output_as_structured(output) is not None
    return {"result": data if is_data else str(output)}


async def _approve(scope: Scope, tool: FunctionTool, context: ToolContext[Any], written: str) -> None:
    async def needs_approval() -> bool:
        found = await evaluate_function_tool_approval(tool, context, written, context.tool_call_id)
        return found.outcome == "require_approval"

    is_needed = tool.needs_approval
    if callable(is_needed):
        # The answer is journaled, or else a replay might run a call that a person has refused.
        with scope.at_call("needs_approval", context.tool_call_id):
            is_needed = await scope.run.attempt.journal.local("step", "needs_approval", written, needs_approval)
    if is_needed:
        await request_approval(scope, tool.name, _arguments(tool, written), id=context.tool_call_id)


def _guarded(scope: Scope, tool: agents.Tool) -> FunctionTool:
    """Returns a copy of a tool whose calls pass the guardian and the journal."""
    if not isinstance(tool, FunctionTool):
        message = f"`{type(tool).__name__}` would act outside the guardian. Use a function tool or an MCP server."
        raise scope.run.fail(HiveletError(Reason.INVALID_CODE, message))

    async def invoke(context: ToolContext[Any], written: str) -> Any:
        async def body() -> dict[str, Json]:
            return _recorded(tool, await invoke_function_tool(function_tool=tool, context=context, arguments=written))

        id, shown = context.tool_call_id, _arguments(tool, written)
        try:
            await _approve(scope, tool, context, written)
            record = await call_tool(scope, id, tool.name, written, shown, body, is_agent=tool._is_agent_tool)
        except ToolRefused as refusal:
            record = {"result": refusal.for_model}
        if scope.is_main:
            scope.run.conversation.keep_call(id, tool.name, written, as_text(record.get("result", record.get("typed"))))
        return Function(tool.__wrapped__, "tool").load(record["typed"]) if "typed" in record else record["result"]

    # The original tool keeps its timeout, which then does not count the wait for an approval.
    guarded = copy.copy(tool)
    guarded.on_invoke_tool, guarded.needs_approval, guarded.timeout_seconds = invoke, False, None
    guarded._is_agent_tool = False
    return guarded


def _configured(scope: Scope, given: RunConfig | dict[str, Any] | None) -> RunConfig:
    """Returns a run's configuration, with a model that follows the current agent and sends its calls over the link."""
    config = RunConfig(**given) if isinstance(given, dict) else given or RunConfig()
    # An agent that serves as a tool inherits the configuration of the run around it.
    config = vars(config.model).get("_users_config", config) if isinstance(config.model, agents.Model) else config
    if config.sandbox:
        message = "A run with `sandbox` would act outside the guardian. Use function tools."
        raise scope.run.fail(HiveletError(Reason.INVALID_CODE, message))
    name = AUTO
    model = OpenAIChatCompletionsModel(AUTO, model_client(scope, lambda: name), strict_feature_validation=True)
    vars(model)["_users_config"], may_stream = config, scope.streams

    async def before_call(data: CallModelData[Any]) -> ModelInputData:
        nonlocal name
        agent, chosen = data.agent, config.model or data.agent.model
        name = named if isinstance(named := getattr(chosen, "model", chosen), str) else AUTO
        # Text that a guardrail may yet stop must not reach the caller.
        checks = [*agent.output_guardrails, *(config.output_guardrails or []), *(config.input_guardrails or [])]
        scope.streams = may_stream and not checks and not any(each.run_in_parallel for each in agent.input_guardrails)
        found = config.call_model_input_filter(data) if config.call_model_input_filter else data.model_data
        return await found if inspect.isawaitable(found) else found

    return replace(config, model=model, call_model_input_filter=before_call, tracing_disabled=True)


@contextmanager
def _durably(agent: agents.Agent[Any], options: dict[str, Any]) -> Iterator[None]:
    if (outer := current_scope()) is None:
        yield
        return
    with (scope := outer.for_loop(agent.name)).entered():
        options["run_config"] = _configured(scope, options.get("run_config"))
        yield


class _DurableRunner(AgentRunner):
    """Starts every run of the SDK, including those of guardrails and of agents that serve as tools."""

    async def run(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        with _durably(starting_agent, options):
            return await super().run(starting_agent, input, **options)

    def run_streamed(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResultStreaming:
        with _durably(starting_agent, options):
            return super().run_streamed(starting_agent, input, **options)

    def run_sync(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        if scope := current_scope():
            return scope.from_thread(partial(agents.Runner.run, starting_agent, input, **options), "Runner.run")
        return super().run_sync(starting_agent, input, **options)


def _install() -> None:
    usual = agents.Agent.get_all_tools

    @wraps(usual)
    async def get_all_tools(self: agents.Agent[Any], run_context: RunContextWrapper[Any]) -> list[agents.Tool]:
        if (scope := current_scope()) is None:
            return await usual(self, run_context)
        for server in self.mcp_servers:
            await connect(server, scope.run)
        return [_guarded(scope, tool) for tool in await usual(self, run_context)]

    setattr(agents.Agent, "get_all_tools", get_all_tools)  # noqa: B010
    set_default_agent_runner(_DurableRunner())
    set_placeholder_keys()
    if runs_tasks():
        # By default, the SDK uploads prompts and results to OpenAI.
        agents.set_tracing_disabled(True)


def _items(history: list[dict[str, Json]]) -> Iterator[Any]:
    for each in history:
        if each["role"] == "tool":
            yield {"type": "function_call_output", "call_id": each["tool_call_id"], "output": each["content"]}
        elif each["content"]:
            yield {"role": each["role"], "content": each["content"]}
        for call in each.get("tool_calls", []):
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _tool_names(first: agents.Agent[Any]) -> list[str]:
    """Returns the tools of an agent, and of the agents that it hands off to."""
    reached = [first]
    for agent in reached:
        others = (each for each in agent.handoffs if isinstance(each, agents.Agent))
        reached += [each for each in others if all(each is not known for known in reached)]
    return [tool.name for agent in reached for tool in agent.tools]


def durable(
    agent: agents.Agent[Any],
    /,
    *,
    context: Factory | None = None,
    read_only: Sequence[str] = (),
    idempotent: Sequence[str] = (),
    untrusted: Sequence[str] = (),
    stream: bool = True,
    **options: Any,
) -> Agent:
    """Returns a Hivelet `Agent` that answers each request with an agent of the OpenAI Agents SDK.

        agent = durable(support, context=lambda ctx: Customer(name=ctx.user))

    `context` builds the run's context object from the task's context. `read_only`, `idempotent` and `untrusted` name
    the tools that have those traits of `@agent.tool`. With `stream=False`, the caller gets only the finished answer.
    Other options, such as `max_turns`, go to `Runner.run`.
    """
    if not isinstance(agent, agents.Agent):
        raise HiveletError(Reason.INVALID_CODE, f"`durable` takes an `agents.Agent`, not `{type(agent).__name__}`.")
    check_options(options, _RUN_OPTIONS)

    async def answer(scope: Scope) -> object:
        conversation = scope.run.conversation
        history, request = await conversation.history(), await conversation.request()
        input: Any = [*_items(history), {"role": "user", "content": request}] if history else request
        result = await agents.Runner.run(agent, input, context=scope.run.dependencies.value, **options)
        return result.final_output

    return agent_for(answer, context, DeclaredTraits(read_only, idempotent, untrusted), stream, _tool_names(agent))


_install()
