"""Checks and runs dependency graphs, for both plans and step graphs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from hivelet.base.values import Json

T = TypeVar("T")
Graph = Mapping[str, Sequence[str]]


def cycle(graph: Graph) -> list[str] | None:
    """Returns the nodes of one dependency cycle, or None if there is no cycle."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return None


def ends(graph: Graph) -> list[str]:
    """Returns the nodes that no other node depends on."""
    needed = {name for dependencies in graph.values() for name in dependencies}
    return [name for name in graph if name not in needed]


def result(graph: Graph, values: Mapping[str, Json]) -> Json:
    """Returns the value of the graph's final node. With several final nodes, it returns their values by name."""
    last = ends(graph)
    return values[last[0]] if len(last) == 1 else {name: values[name] for name in last}


async def all_or_nothing(tasks: Sequence[asyncio.Task[T]]) -> list[T]:
    """Waits for all the tasks like `asyncio.gather`, but cancels the others when one fails."""
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def execute(graph: Graph, run: Callable[[str, dict[str, T]], Awaitable[T]]) -> dict[str, T]:
    """Runs each node as soon as its own dependencies are done."""

    async def node(name: str) -> T:
        return await run(name, {dependency: await tasks[dependency] for dependency in graph[name]})

    # All tasks are created up front and in the declared order, because that order names their journal branches.
    tasks = {name: asyncio.create_task(node(name)) for name in graph}
    return dict(zip(tasks, await all_or_nothing(list(tasks.values())), strict=True))
