"""Two agents with skills, for a swarm to route between."""

from tests.support.manifests import agent

BILLING = ["Where is my invoice?", "I was charged twice", "How do I pay my bill?", "Please refund my payment"]

WEATHER = ["Will it rain tomorrow?", "How hot is it outside?", "What is the forecast for Paris?", "Is it snowing?"]


def skill(id, examples, **more):
    return {"id": id, "description": f"Knows {id}.", "examples": examples, **more}


def member(name, *skills, **spec):
    code = f"""
        @agent.task
        async def main(ctx, text: str):
            return f"{name}: {{text}}"
        """
    return agent(name, code, skills=list(skills), **spec)


MEMBERS = (member("billing", skill("invoices", BILLING)), member("weather", skill("forecasts", WEATHER)))
