"""Runs a LangGraph graph, or an agent of LangChain's `create_agent`, on Hivelet."""

# ruff: noqa: E402
from hivelet.integrations.versions import require_supported

require_supported("langgraph")

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langsmith import tracing_context

from hivelet.errors import HiveletError, Reason
from hivelet.integrations.agents import DeclaredTraits, Factory, agent_for
from hivelet.integrations.conversation import FrameworkConversation
from hivelet.integrations.environment import set_placeholder_keys
from hivelet.integrations.langgraph import middleware, models, nodes, stores, tools
from hivelet.integrations.langgraph.nodes import SAVED_STATE, AnyGraph
from hivelet.integrations.langgraph.values import messages_in, packed, unpacked
from hivelet.integrations.scopes import Scope
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context

__all__ = ["durable"]
_MESSAGES, _STRUCTURED = "messages", "structured_response"
_STATE = "langgraph.state"
"""The value of the session that holds the graph's state, without its messages."""


def _input_fields(graph: AnyGraph) -> list[str]:
    """Returns the fields of the graph's input. A function that was made an `entrypoint` has none."""
    builder = getattr(graph, "builder", None)
    return list(builder.schemas[builder.input_schema]) if builder else []


async def _input(graph: AnyGraph, conversation: FrameworkConversation) -> Any:
    fields, given = _input_fields(graph), conversation.fields
    if _MESSAGES in fields:
        state = {name: value for name, value in given.items() if name in fields and name != _MESSAGES}
        request = {"role": "user", "content": await conversation.request(taken=state)}
        return state | {_MESSAGES: [*await conversation.history(), request]}
    if not fields:
        return given["text"] if given.keys() == {"text"} else given
    if unknown := [name for name in given if name not in fields]:
        message = f"The graph has no input `{unknown[0]}`. Send an object with its fields: {', '.join(fields)}."
        raise HiveletError(Reason.INVALID_INPUT, message)
    return given


def _keep_calls(conversation: FrameworkConversation, messages: list[BaseMessage], known: set[str | None]) -> None:
    calls = {call["id"]: call for each in messages if isinstance(each, AIMessage) for call in each.tool_calls}
    for each in messages:
        if isinstance(each, ToolMessage) and each.id not in known and (call := calls.get(each.tool_call_id)):
            conversation.keep_call(each.tool_call_id, call["name"], call["args"], each.text)
            known.add(each.id)


def _answer(graph: AnyGraph, state: Any, earlier: set[str | None]) -> Any:
    """Returns a graph's structured response, or else the text of its last message, or else its whole output."""
    if not isinstance(state, dict) or isinstance(graph.output_channels, str):
        return state
    if state.get(_STRUCTURED) is not None:
        return state[_STRUCTURED]
    output = {name: value for name, value in state.items() if name in graph.output_channels}
    if _MESSAGES not in output:
        return output
    match output.pop(_MESSAGES):
        case [*_, BaseMessage(type="ai" | "tool") as last] if last.text and (last.id is None or last.id not in earlier):
            return last.text
        case [*_, {"role": "assistant", "content": str(text)}] if text:
            return text
    if not output:
        raise HiveletError(Reason.EMPTY_REPLY, "The graph ended without an answer in its `messages`.")
    return output


def _lasting(graph: AnyGraph, state: dict[str, Any]) -> dict[str, Any]:
    passing = [name for name, each in graph.channels.items() if isinstance(each, EphemeralValue | UntrackedValue)]
    return {name: value for name, value in state.items() if name not in (_MESSAGES, _STRUCTURED, *passing)}


async def _run(graph: AnyGraph, given: RunnableConfig, scope: Scope) -> Any:
    run = scope.run
    run.attempt.journal.repeats_keys = True
    session, conversation = Context(run.attempt).session, run.conversation
    keeps_state = bool(graph.checkpointer and run.attempt.task_config.is_turn and _input_fields(graph))
    saved = await session.get(_STATE) if keeps_state else None
    own = {"thread_id": session.id or run.attempt.task, SAVED_STATE: unpacked(saved) if saved else {}}
    config = merge_configs(given, {"configurable": own})
    state: Any = None
    earlier: set[str | None] | None = None
    known: set[str | None] = set()
    with tracing_context(enabled=False):
        input = await _input(graph, conversation)
        async for state in graph.astream(input, config, context=run.dependencies.value, stream_mode="values"):
            if earlier is None:
                known |= (earlier := {each.id for each in messages_in(state)})
            _keep_calls(conversation, messages_in(state), known)
    run.raise_failure()
    answer = _answer(graph, state, earlier or set())
    if keeps_state and (lasting := _lasting(graph, state)):
        await session.set(_STATE, packed(lasting, "The graph's state"))
    return answer


def _tool_names(graph: AnyGraph) -> list[str]:
    graphs = [graph, *(each for _, each in graph.get_subgraphs(recurse=True) if isinstance(each, Pregel))]
    found = (node.bound for each in graphs for node in each.nodes.values())
    return [name for node in found if isinstance(node, ToolNode) for name in node.tools_by_name]


def durable(
    graph: AnyGraph,
    /,
    *,
    context: Factory | None = None,
    read_only: Sequence[str] = (),
    idempotent: Sequence[str] = (),
    untrusted: Sequence[str] = (),
    stream: bool = True,
    config: RunnableConfig | None = None,
) -> Agent:
    """Returns a Hivelet `Agent` that answers each request with a compiled graph, such as that of `create_agent`.

        agent = durable(graph, context=lambda ctx: Customer(name=ctx.user))

    `context` builds the graph's runtime context from the task's context. `read_only`, `idempotent` and `untrusted` name
    the tools that have those traits of `@agent.tool`. With `stream=False`, the caller gets only the finished answer.
    `config` is the graph's configuration, such as its `recursion_limit`.
    """
    if not isinstance(graph, Pregel):
        message = f"`durable` takes a compiled graph, not `{type(graph).__name__}`. Call `compile()` on a `StateGraph`."
        raise HiveletError(Reason.INVALID_CODE, message)

    async def answer(scope: Scope) -> object:
        return await _run(graph, config or {}, scope)

    return agent_for(answer, context, DeclaredTraits(read_only, idempotent, untrusted), stream, _tool_names(graph))


models.install()
tools.install()
nodes.install()
middleware.install()
stores.install()
set_placeholder_keys()
