from hivelet import Agent

agent = Agent()


@agent.step()
async def words(text: str) -> list[str]:
    return text.split()


@agent.step(depends_on=["words"])
async def answer(words: list[str]) -> str:
    return f"That is {len(words)} words."
