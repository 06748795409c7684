"""Checks a task's use of memory against its grant."""

from hivelet.base.values import Json, as_text
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.guardian.decisions import refuse_tool
from hivelet.guardian.facts import Facts
from hivelet.protocol.worker.effects import MemoryEffect
from hivelet.resources.spec.tools import traits


def check_grant(
    context: EffectContext, request: MemoryEffect, tool: str, args: dict[str, Json], *, by_manifest: bool = False
) -> Facts:
    """Checks that the task's grant allows a use of memory, and returns the facts for the guardian's rules.

    Rules see each use of memory as a call of the matching built-in tool, whether a model or the agent's code makes it.
    """
    facts = context.actor.facts("tool", tool=tool, args=args, text=as_text(args), object=traits(tool, []).plain())
    always_allowed = (context.actor.grant.own_tools or by_manifest) and not request.as_tool
    context.check(facts, None if always_allowed else refuse_tool(tool, context.actor))
    return facts
