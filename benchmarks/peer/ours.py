"""The same three steps on Hivelet."""

from hivelet import Agent

agent = Agent()


@agent.step()
async def parse(text: str) -> dict[str, list[str]]:
    return {"words": text.split()}


@agent.step(input_map={"words": "$parse.result.words"})
async def shout(words: list[str]) -> dict[str, list[str]]:
    return {"words": [word.upper() for word in words]}


@agent.step(input_map={"words": "$shout.result.words"})
async def join(words: list[str]) -> dict[str, str]:
    return {"answer": "-".join(words)}
