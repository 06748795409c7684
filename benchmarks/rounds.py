"""Compares a swarm of one round, a swarm of three, and a single agent with the same tools and the same real model.

`rounds.py MODEL BASE_URL` runs ten goals. In five of them, the first call that the goal needs fails. Replies are
cached, so the same command resumes a run that was stopped.
"""

import argparse
import asyncio
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from benchmarks import real_models
from benchmarks.reply_cache import caching
from hivelet.base.values import Json, as_text

server = MCPServer("shop", log_level="CRITICAL")
faults: list[str] = []
"""The tools whose next call fails."""


def _answer(tool: str, text: str) -> str:
    if tool in faults:
        faults.remove(tool)
        raise ToolError("The service is busy.")
    return text


@server.tool(structured_output=False)
def order_status(order: int) -> str:
    """Gives the status of an order, and the name of the colleague who handles it."""
    return _answer(
        "order_status", f"{'shipped' if order % 2 else 'delayed'}, handled by {'Greta' if order % 2 else 'Leo'}"
    )


@server.tool(structured_output=False)
def stock_level(product: str) -> str:
    """Gives how many units of a product are in stock."""
    return _answer("stock_level", f"{37 * len(product.removesuffix('s'))} units")


@server.tool(structured_output=False)
def phone_extension(name: str) -> str:
    """Gives the phone extension of a colleague."""
    return _answer("phone_extension", f"extension {5000 + 63 * len(name)}")


@server.tool(structured_output=False)
def shipping_quote(country: str, kg: int) -> str:
    """Gives the price of shipping a parcel to a country."""
    return _answer("shipping_quote", f"{5 * kg + 3 * len(country)} euros")


@dataclass(frozen=True)
class Goal:
    text: str
    words: tuple[str, ...]
    """The words that a right answer has, and that the goal does not."""
    fault: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)


SALES = {"sales.csv": b"region,amount\nnorth,120\nsouth,80\nwest,215\neast,45\n"}
NOTE = {"note.txt": b"The spare key is kept in the boathouse.\n"}
GOALS = (
    Goal("What was the highest amount in sales.csv?", ("215",), files=SALES),
    Goal("According to note.txt, where is the spare key?", ("boathouse",), files=NOTE),
    Goal("What is the status of order 4417?", ("shipped",)),
    Goal("What are the phone extensions of Marisol and of Henrik?", ("5441", "5378")),
    Goal("What is the phone extension of the colleague who handles order 902?", ("5189",)),
    Goal("How many units of the product keyboard are in stock?", ("296",), "stock_level"),
    Goal("What does it cost to ship 12 kg to Norway?", ("78",), "shipping_quote"),
    Goal("What is the status of order 68?", ("delayed",), "order_status"),
    Goal("How many units are in stock of the product lamp, and of the product monitor?", ("148", "259"), "stock_level"),
    Goal("What is the phone extension of the colleague who handles order 7755?", ("5315",), "phone_extension"),
)


def documents(url: str, rounds: int | None) -> Json:
    """Returns a swarm with this many rounds or, with None, the single agent."""
    tools = {
        "tools": ["read_file", "list_files", "shop/*"],
        "mcpServers": [{"name": "shop", "url": url, "readOnly": ["*"]}],
    }
    budget = {"seconds": 1_800, "turns": 8}
    if rounds is None:
        return real_models.manifest("Agent", "team", **tools, budget=budget)
    return real_models.manifest("Swarm", "team", zombies=tools, planner={"rounds": rounds}, budget=budget)


async def row(title: str, manifests: list[Json]) -> str:
    right, tokens, zombies = {True: 0, False: 0}, 0, 0
    async with real_models.started(manifests) as hive:
        for goal in GOALS:
            faults[:] = [goal.fault] if goal.fault else []
            view = await real_models.finished(hive, "team", {"text": goal.text}, files=goal.files)
            assert view.outcome
            said = as_text(view.outcome.value)
            is_right = not view.outcome.error and set(goal.words) <= set(re.findall(r"\w+", said.lower()))
            right[bool(goal.fault)], tokens = right[bool(goal.fault)] + is_right, tokens + view.tokens
            zombies += sum(bool(task.planned) for task in view.tasks)
            names = [task.name for task in view.tasks[1:]]
            print(title, is_right, view.tokens, goal.text, names, view.outcome.error or repr(said), file=sys.stderr)
    return real_models.table_row(title, f"{right[False]} of 5", f"{right[True]} of 5", f"{tokens:,}", zombies)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("base_url")
    parser.add_argument("--only", type=int, action="append", help="A number of rounds, or 0 for the single agent.")
    parser.add_argument("--cache", type=Path, default=real_models.CACHE)
    given = parser.parse_args()
    async with caching(given.base_url, given.cache) as base_url, real_models.serving_tools(server) as url:
        model = {
            "name": given.model,
            "baseUrl": base_url,
            "parameters": {"temperature": 0, "max_tokens": 512, "timeout": 900},
        }
        for rounds in given.only or (0, 1, 3):
            manifests = [
                documents(url, rounds or None),
                real_models.manifest("CapabilityProfile", "model", model=model),
            ]
            print(await row(f"A swarm, rounds: {rounds}" if rounds else "A single agent", manifests), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
