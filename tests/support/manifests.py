"""Short ways to write manifests."""

import textwrap
from pathlib import Path

from pydantic.alias_generators import to_camel

from hivelet.base.yaml.text import yaml_text
from hivelet.capabilities.profiles import DIMENSIONS

ROOT = Path(__file__).parents[2]
PRELUDE = """\
import asyncio, os, time
from pathlib import Path
from pydantic import BaseModel
from hivelet import Agent, Context, Event, HiveletError, TaskFailed, step

agent = Agent()

def note(text):
    with open(Path(os.environ["MARKS"], "notes"), "a") as notes:
        print(text, file=notes)

async def gate(name):
    while not Path(os.environ["MARKS"], name).exists():
        await asyncio.sleep(0.01)

"""


def resource(kind, name, /, **spec):
    return {"apiVersion": "hivelet.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def agent(name, code=None, **spec):
    if code:
        spec["code"] = {"inline": PRELUDE + textwrap.dedent(code)}
    return resource("Agent", name, **spec)


def swarm(name="team", tools=("run_python",), zombies=None, **spec):
    return resource("Swarm", name, zombies={"tools": list(tools), **(zombies or {})}, **spec)


def profile(url, name="scripted", model=None, **spec):
    return resource(
        "CapabilityProfile", name, model={"name": f"openai/{name}", "baseUrl": url, **(model or {})}, **spec
    )


def rule(name, actions, effect="deny", when=None, **fields):
    return {"name": name, "actions": actions.split(), "effect": effect, **({"when": when} if when else {}), **fields}


def policy(*rules, name="house", **spec):
    return resource("GuardianPolicy", name, rules=list(rules), **spec)


def within(namespace, document):
    return {**document, "metadata": {**document["metadata"], "namespace": namespace}}


def native(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def python(id, code, input=None, **fields):
    return {"id": id, "tool": "run_python", "arguments": {"code": textwrap.dedent(code), "input": input}, **fields}


def write(folder, *documents):
    """The agents' `note` and `gate` use the same folder."""
    marks = [{"name": "MARKS", "value": str(folder)}]
    documents = [
        {**each, "spec": {**each["spec"], "env": marks + each["spec"].get("env", [])}}
        if each["kind"] == "Agent" and "a2a" not in each["spec"]
        else each
        for each in documents
    ]
    path = folder / "manifests.yaml"
    path.write_text("---\n".join(map(yaml_text, documents)), "utf-8")
    return path


ECHO = """
@agent.task
async def main(ctx):
    return ctx.input
"""


def labelled(document, **labels):
    return {**document, "metadata": {**document["metadata"], "labels": labels}}


def rated(url, name, level, price=0, **scores):
    """A profile with that level in each dimension but those of `scores`."""
    levels = {to_camel(each): level for each in DIMENSIONS} | scores
    return profile(url, name, capabilities=levels, cost={"inputPerMillion": price, "outputPerMillion": price})


ODD = "@agent.task\nasync def main(ctx):\n    await ctx.step(len, 'a')\n    raise HiveletError('MyOwnWord', 'private')"
