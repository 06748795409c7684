"""Three steps on abi-core-ai. It runs in the peer's own environment, on the port that its argument names."""

import sys
from types import SimpleNamespace

from abi_core.agent import AbiAgent, AbiCore
from abi_core.common.agent_card_loader import build_agent_card

port = int(sys.argv[1])
names = dict.fromkeys(("AGENT_NAME", "AGENT_DISPLAY_NAME", "AGENT_CARD", "MODEL_NAME"), "steps")
# No step calls the model, but the agent must have one.
model = {"provider": "ollama", "model": "unused", "base_url": f"http://127.0.0.1:{port}"}
card, _ = build_agent_card({"name": "steps", "description": "Three steps.", "url": f"http://127.0.0.1:{port}/"})
config = SimpleNamespace(**names, AGENT_PORT=port, OLLAMA_HOST=model["base_url"])
app = AbiCore(host="127.0.0.1", config=config, agent_card=card)


async def parse(text: str) -> dict[str, list[str]]:
    return {"words": text.split()}


async def shout(words: list[str]) -> dict[str, list[str]]:
    return {"words": [word.upper() for word in words]}


async def join(words: list[str]) -> dict[str, str]:
    return {"answer": "-".join(words)}


app.step("parse", input_map={"text": "$input.query"})(parse)
app.step("shout", depends_on=["parse"], input_map={"words": "$parse.words"})(shout)
app.step("join", depends_on=["shout"], input_map={"words": "$shout.words"})(join)
sys.exit(app.run(AbiAgent("steps", "Three steps.", model)))
