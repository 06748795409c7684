"""Implements the choreographer pattern, in which a model picks each next action."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from hivelet.base import tokens
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.resources.spec.graph import all_or_nothing
from hivelet.sdk.agent import Agent
from hivelet.sdk.context import Context
from hivelet.sdk.functions import Function
from hivelet.sdk.registry import choice_of, fill_in, menu
from hivelet.sdk.retries import Retries
from hivelet.sdk.runtime.failures import with_partial
from hivelet.sdk.steps import run_bound

_RESULT_TOKENS = 1_000
_FINAL = (Reason.BUDGET_EXCEEDED, Reason.DEADLINE_EXCEEDED, Reason.CANCELED)


@dataclass(frozen=True)
class _Strategy:
    discovery_limit: int
    """The number of agents, and also the number of events, that the model can choose from."""
    at_once: int
    continues_after_failure: bool
    advice: str


_STRATEGIES = {
    "conservative": _Strategy(
        5, 1, False, "Take only an action that the goal clearly needs, and stop as soon as you can."
    ),
    "balanced": _Strategy(10, 1, True, "Take the actions that the goal needs. If one fails, try another way."),
    "aggressive": _Strategy(
        20, 4, True, "Be thorough. Choose up to four actions at once, if none needs another's result."
    ),
}


@dataclass(frozen=True)
class _Action:
    description: str
    schema: dict[str, Any]
    take: Callable[[Json], Awaitable[Json]]


def _log(taken: list[Json]) -> str:
    def line(each: Json) -> str:
        ending = f"failed: {each['error']}" if "error" in each else f"gave: {as_text(each['result'])}"
        return f"- {each['action']} with {as_text(each['input'])} {tokens.clipped(ending[:20_000], _RESULT_TOKENS)}"

    return "\n".join(["Done so far:", *map(line, taken)]) if taken else "Nothing has been done yet."


class Choreographer(Agent):
    """An agent whose model works towards a goal by picking one action after another.

    The actions are the agents, named tasks and events that discovery finds for the goal. The model also decides when
    the goal is reached. The result has the `answer`, and the `actions` with their inputs and results.

    With the `strategy` `conservative`, the task fails when an action fails. With `balanced`, the model may try another
    way. With `aggressive`, it may also take up to four actions at once. A task that needs more than `max_actions` fails
    with `ActionLimit`.

    `context` is background text for the model, or a function that returns such text. The function runs as a step. Its
    parameters are filled by name from the input, and it may take `ctx`.
    """

    def __init__(
        self,
        *,
        strategy: Literal["conservative", "balanced", "aggressive"] = "balanced",
        max_actions: int = 10,
        context: str | Callable[..., Any] = "",
    ) -> None:
        super().__init__()
        if strategy not in _STRATEGIES:
            raise HiveletError(
                Reason.INVALID_CODE, f"There is no strategy `{strategy}`. {suggest(strategy, _STRATEGIES)}"
            )
        if max_actions < 1:
            raise HiveletError(Reason.INVALID_CODE, "`max_actions` must be at least 1.")
        self._strategy, self._max_actions, self._context = _STRATEGIES[strategy], max_actions, context
        self.task(name="main")(self._main)

    async def _discover_actions(self, ctx: Context, query: str) -> dict[str, _Action]:
        actions, limit = {}, self._strategy.discovery_limit
        for agent in await ctx.registry.discover(query, limit=limit):
            description = " ".join([agent.description, *(skill.description for skill in agent.skills)])
            if agent.input:
                actions[agent.name] = _Action(description, agent.input, partial(ctx.call, agent.name))
            for task in agent.tasks:
                call = partial(ctx.call, agent.name, task=task.name)
                actions[f"{agent.name}/{task.name}"] = _Action(task.description or description, task.parameters, call)
        for event in await ctx.registry.events(query, limit=limit):
            actions[f"event:{event.type}"] = _Action(event.description, event.data, partial(ctx.request, event.type))
        return actions

    async def _background(self, ctx: Context) -> str:
        if isinstance(self._context, str):
            return self._context
        function = Function(self._context, "step", "context")
        return as_text(
            await run_bound(ctx._attempt, function, function.pick(ctx.input), Retries.of(self._context)) or ""
        )

    async def _take(self, ctx: Context, situation: str, name: str, action: _Action) -> Json:
        given = None
        try:
            given = await fill_in(ctx, situation, f"{name}. {action.description}", action.schema)
            return {"action": name, "input": given, "result": await action.take(given)}
        except HiveletError as error:
            if error.reason in _FINAL or not self._strategy.continues_after_failure:
                raise
            return {"action": name, "input": given, "error": str(error)}

    async def _main(self, ctx: Context) -> Json:
        given = {key: value for key, value in ctx.input.items() if key != "history"}
        goal = "\n".join(as_text(part) for part in (given.pop("text", ""), given) if part)
        if not goal.strip():
            raise HiveletError(Reason.INVALID_INPUT, "Give the choreographer a goal.")
        background, taken = await self._background(ctx), list[Json]()
        try:
            while True:
                situation = "\n\n".join(filter(None, [background, f"Goal: {goal}", _log(taken)]))
                actions = await self._discover_actions(ctx, goal)
                if not (actions or taken):
                    message = "No live agent or event is available to the choreographer. Check its manifest's `agents`."
                    raise HiveletError(Reason.NOT_FOUND, message)
                names, reason = await self._choose(ctx, situation, actions)
                if not names:
                    answer = await ctx.invoke(
                        f"{situation}\n\nAnswer the goal from these results.", tools=[], stream=True
                    )
                    return {"answer": answer, "actions": taken}
                if not (names := names[: self._max_actions - len(taken)]):
                    raise HiveletError(
                        Reason.ACTION_LIMIT, f"It was not done after `max_actions`, which is {self._max_actions}."
                    )
                await ctx.progress(f"{', '.join(names)}: {reason}")
                situation += f"\n\nNext: {reason}"
                taken += await all_or_nothing(
                    [asyncio.create_task(self._take(ctx, situation, name, actions[name])) for name in names]
                )
        except HiveletError as error:
            raise with_partial(error, taken and {"actions": taken}) from None

    async def _choose(self, ctx: Context, situation: str, actions: dict[str, _Action]) -> tuple[list[str], str]:
        if not actions:
            return [], ""
        options = menu({name: action.description for name, action in actions.items()})
        asking = f"List in `next` what to do now. Leave it empty once the goal is reached. {self._strategy.advice}"
        names = {
            "type": "array",
            "items": {"type": "string", "enum": list(actions)},
            "maxItems": self._strategy.at_once,
        }
        prompt = f"Actions:\n{options}\n\n{situation}\n\n{asking} Reply with JSON alone."
        chosen = await ctx.invoke(prompt, tools=[], output=choice_of(next=names))
        return list(dict.fromkeys(chosen["next"])), chosen["reason"]
