"""Sets up the loop for one request, with its tools, its models, and the turn in which its messages are saved."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import Any

from hivelet.base.values import as_json
from hivelet.capabilities.profiles import TaskProfile
from hivelet.errors import Reason
from hivelet.protocol.transcript import Message
from hivelet.resources.spec.tools import CODE_TOOLS, READ_SKILL
from hivelet.sdk.llm import reinforcement, turns
from hivelet.sdk.llm.checks import AnswerChecks
from hivelet.sdk.llm.loop import AgentLoop, OwnCheck
from hivelet.sdk.llm.model_chain import ModelChain
from hivelet.sdk.llm.outputs import Output
from hivelet.sdk.llm.results import ToolResults
from hivelet.sdk.llm.tool_specs import Toolbox
from hivelet.sdk.runtime.attempt import Attempt


async def run_loop(
    attempt: Attempt,
    toolbox_of: Callable[[Sequence[str]], Awaitable[Toolbox]],
    request: Message,
    past: turns.Past,
    system: str | None,
    tools: Sequence[str] | None,
    *,
    model: str | TaskProfile | None = None,
    output: Any = None,
    thread: str | None = None,
    in_session: bool,
    stream: bool,
    own_check: OwnCheck | None = None,
) -> Any:
    """Returns the model's answer. The arguments are those of `ctx.invoke`, and a plan task's own check."""
    journal, config = attempt.journal, attempt.task_config
    system = as_json(config.instructions if system is None else system, "`system`", Reason.INVALID_INPUT)
    if tools is None:
        tools = [*attempt.tools, *attempt.remote_tools, *([READ_SKILL] if config.skills else [])]
    is_saved = thread is not None or (in_session and config.is_turn)
    saving = turns.saving(journal, thread, [] if thread is None else [request])
    async with saving if is_saved else nullcontext() as turn:
        toolbox, chain = await toolbox_of(tools), await ModelChain.of(journal, model, [request])
        if turn:
            turn.add_files(request)
        system_prompt = "\n\n".join(filter(None, [system, *toolbox.notes]))
        messages = [*([Message.of("system", system_prompt)] if system_prompt else []), *past]
        reply_type = None if output is None else Output(output)
        results = ToolResults(journal, attempt.workspace, past, any(name in CODE_TOOLS for name in tools))
        wanted = config.grant.model.requires
        needs = model.capabilities if isinstance(model, TaskProfile) else wanted.given() if wanted else {}
        checks = AnswerChecks(journal, chain, results, needs_reasoning=bool(needs.get("reasoning")))
        # Text that has been streamed cannot be taken back. For a zombie, a right answer matters more than an early one.
        if own_check or (config.grant.models is not None and "agreement" in chain.checks_of()):
            stream = False
        loop = AgentLoop(
            chain, messages, request, toolbox, reply_type, stream, results, config.turns, turn, checks, own_check
        )
        return await reinforcement.answer(loop)
