"""The orchestrator's own tool: it answers a question about which model or agent to use."""

from hivelet.protocol.discovery import Recommendation
from hivelet.sdk.context import Context
from hivelet.sdk.tools.built_in import RecommendTool

_SYSTEM = "Someone asks which model or agent to use. Say what for. Reply with JSON alone."


async def advise(ctx: Context, text: str) -> str:
    """A model only fills in the argument. The figures never pass through one."""
    asked = await ctx.invoke(text, system=_SYSTEM, output=RecommendTool)
    return str(Recommendation.model_validate(await ctx.tool("recommend", purpose=asked.purpose)))
