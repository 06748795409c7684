"""Answers a question about which model or agent to use, with the orchestrator's `recommend` tool."""

from hivelet.protocol.discovery import Recommendation
from hivelet.sdk.context import Context
from hivelet.sdk.tools.built_in import RecommendTool

_SYSTEM = "Someone asks which model or agent to use. Say what for. Reply with JSON alone."


async def advise(ctx: Context, text: str) -> str:
    """Returns a recommendation as text. A model only picks the tool's argument, and never handles the figures."""
    asked = await ctx.invoke(text, system=_SYSTEM, output=RecommendTool)
    return str(Recommendation.model_validate(await ctx.tool("recommend", purpose=asked.purpose)))
