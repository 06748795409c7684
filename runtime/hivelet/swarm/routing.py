"""Decides which member of a swarm gets a request, using the cheapest method that gives a confident answer."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hivelet.base import tokens
from hivelet.base.values import Json, as_text
from hivelet.errors import NO_VALID_REPLY, HiveletError
from hivelet.guardian.grants import Grant
from hivelet.protocol.discovery import IntentMatch
from hivelet.protocol.tasks import RoutingDecision
from hivelet.protocol.worker.effects import MatchIntent, Progress
from hivelet.sdk.context import Context
from hivelet.sdk.registry import choice_of, menu
from hivelet.sdk.runtime.attempt import Attempt

_SESSION_MEMBER_KEY = "member"
_PLAN, _NOBODY, _ADVICE = "(plan)", "(nobody)", "(recommend)"
_NO_MEMBER = {"planner": "the planner", "tool": "the tool `recommend`"}
_POLITE_PREFIX = (
    r"(?:(?:hi|hello|please|now|can i|could i|may i|let me|i want to|i need to|i would like to|i'd like to)\W+)*"
)
_CHOOSING = "You are the front desk of a team. Choose who gets the user's last message. Reply with JSON alone."
_TRANSLATING = "Translate each value into the language of the user's message. Add nothing. Reply with JSON alone."
_SORRY, _OFFER = "Nobody here can help with that.", "This is what I can do:"
_UNSURE = "I cannot tell whom that is for just now. Try again, or start with a name."
_RECENT_MESSAGES, _MESSAGE_TOKENS, _REQUEST_TOKENS = 6, 150, 1_000
_LISTED_SKILLS = 30


def requested(text: str, names: Collection[str]) -> tuple[str, str] | None:
    """Returns the member that a message asks for by name, and the rest of the message, or None.

    Only the start of the message counts, so a name in quoted text has no effect.
    """
    start = text.lstrip()[:300].replace("\u2019", "'")
    for name in sorted(names, key=len, reverse=True):
        spoken = name.replace("-", "[- ]")
        asks = rf"{_POLITE_PREFIX}(?:chat|talk|speak) (?:with|to) (?:the )?@?{spoken}(?: (?:agent|team))?"
        if found := re.match(rf"@{name}(?![-\w@]|\.\w)[\s,:]*", start, re.IGNORECASE):
            return name, text.lstrip()[found.end() :]
        if found := re.match(rf"{asks}(?:\W+please)?(?:\s*$|\s*[,.:;!?]+\s*| (?=about ))", start, re.IGNORECASE):
            return name, text.lstrip()[found.end() :] and text
    return None


@dataclass(frozen=True)
class Routed:
    """Holds a routing decision, and the text that goes with it."""

    route: RoutingDecision
    text: str
    """The request as the member will receive it or, if nobody gets the request, the reply to the user."""


def is_open_ended(grant: Grant) -> bool:
    """Returns whether zombies, or a user's own planner, may do work that no member can do."""
    return grant.zombie_tools is not None or "/" not in (grant.planner or "")


def transcript(history: list[dict[str, str]]) -> str:
    """Formats the latest turns of a conversation, shortened enough for any model."""
    recent = [each for each in history if each["role"] != "system"][-_RECENT_MESSAGES:]
    return "\n".join(f"{each['role']}: {tokens.clipped(each['content'], _MESSAGE_TOKENS)}" for each in recent)


class SwarmRouter:
    """Routes one request: by a name in the message, by the members' examples, or else by asking a model."""

    def __init__(self, attempt: Attempt, text: str) -> None:
        self._attempt, self._ctx, self._text = attempt, Context(attempt), text
        self._task_config, self._open_ended = attempt.task_config, is_open_ended(attempt.task_config.grant)
        self._can_recommend = bool(attempt.task_config.grant.tools) and attempt.task_config.has_model

    async def route(self) -> Routed:
        """Decides who gets the request, and reports the decision as the task's progress."""
        routed = await self._decide()
        route = routed.route
        message = f"Routed to {route.to or _NO_MEMBER.get(route.by, 'nobody')}. {route.why}"
        await self._attempt.journal.remote(Progress, "route", None, text=message, route=route)
        return routed

    async def _direct(self) -> tuple[RoutingDecision | None, str]:
        """Returns the member that this message or an earlier one asked for by name, if any, and the text to route."""
        task_config, session = self._task_config, self._ctx.session
        names = [*task_config.peers, task_config.name]
        # Only the outermost swarm remembers the member, because a request to leave it would not reach an inner swarm.
        is_sticky = task_config.chat and not task_config.origin.chain
        if asked := requested(self._text, names):
            name, rest = asked
            if is_sticky and task_config.conversation:
                await session.set(_SESSION_MEMBER_KEY, name)
            route = RoutingDecision(by="request", to=name, why="The message asks for it by name.")
            return (None, rest) if name == task_config.name else (route, rest or self._text)
        remembered = None
        if is_sticky and task_config.conversation and task_config.conversation.follows:
            remembered = await session.get(_SESSION_MEMBER_KEY)
        elif is_sticky:
            earlier = (requested(each["content"], names) for each in await session.history() if each["role"] == "user")
            remembered = [None, *(each[0] for each in earlier if each)][-1]
        why = f"It was asked for by name earlier. Start a message with @{task_config.name} to leave it."
        return RoutingDecision(
            by="session", to=remembered, why=why
        ) if remembered in task_config.peers else None, self._text

    async def _decide(self) -> Routed:
        direct, text = await self._direct()
        if direct:
            return Routed(direct, text)
        asked = tokens.clipped(text[:10_000], _REQUEST_TOKENS)
        matched = IntentMatch.model_validate(
            (await self._attempt.journal.remote(MatchIntent, "route", asked, text=asked)).value
        )
        if not text.strip():
            return Routed(
                RoutingDecision(by="nobody", why="The message asks for the swarm itself."),
                await self._list_skills(matched, None),
            )
        scores = " and ".join(f"{name} {score:.2f}" for name, score in matched.scores)
        if matched.sure:
            return Routed(
                RoutingDecision(by="examples", to=matched.scores[0][0], why=f"Its examples fit best: {scores}."), text
            )
        if len(matched.skills) == 1 and not (
            self._open_ended or self._can_recommend or matched.scores or matched.failed
        ):
            return Routed(RoutingDecision(by="only", to=next(iter(matched.skills)), why="It is the only member."), text)
        why = f"No member's examples are sure: {scores}." if scores else "There are no examples to go by."
        choice, apology = _PLAN if self._open_ended else _NOBODY, _SORRY
        if self._can_recommend or (self._task_config.has_model and matched.skills):
            choice, why = await self._choose(matched, asked)
        elif matched.failed:
            why, apology = "The embedder failed, so no examples were compared.", _UNSURE
        if choice == _PLAN:
            return Routed(RoutingDecision(by="planner", why=why), text)
        if choice == _ADVICE:
            return Routed(RoutingDecision(by="tool", why=why), text)
        if choice == _NOBODY:
            return Routed(RoutingDecision(by="nobody", why=why), await self._list_skills(matched, asked, apology))
        return Routed(RoutingDecision(by="model", to=choice, why=why), text)

    async def _ask(self, prompt: str, system: str, schema: dict[str, Any]) -> Json:
        return await self._ctx.invoke(prompt, system=system, output=schema)

    async def _choose(self, matched: IntentMatch, text: str) -> tuple[str, str]:
        options = {name: self._task_config.peers[name] or name for name in matched.skills}
        options[_PLAN] = "It takes several of them" + (", or it is work for none of them." if self._open_ended else ".")
        if self._can_recommend:
            options[_ADVICE] = "It asks which model or agent is the best, the cheapest or the fastest."
        if not self._open_ended:
            options[_NOBODY] = "None of them can do it."
        earlier = transcript(await self._ctx.session.history()) if self._task_config.chat else ""
        system = "\n\n".join(filter(None, [f"{_CHOOSING}\n\n{menu(options)}", self._task_config.instructions]))
        try:
            prompt = f"{earlier}\nuser: {text}".strip()
            chosen = await self._ask(prompt, system, choice_of(to={"type": "string", "enum": list(options)}))
        except HiveletError as error:
            if error.reason not in NO_VALID_REPLY:
                raise
            return _PLAN, "The model made no valid choice."
        return chosen["to"], f"The model says: {chosen['reason']}"

    async def _list_skills(self, matched: IntentMatch, text: str | None, apology: str = _SORRY) -> str:
        """Returns a reply that lists what the members can do.

        The list is built here, from the manifests. A model only translates its entries, one for one.
        """
        skills = [(name, skill) for name, own in matched.skills.items() for skill in own]
        skills, more = skills[:_LISTED_SKILLS], len(skills) - _LISTED_SKILLS
        words = {"sorry": apology, "offer": _OFFER, **{f"skill{index}": each for index, (_, each) in enumerate(skills)}}
        if text and self._task_config.has_model:
            fields = {
                key: {"type": "string", "minLength": 1, "maxLength": 2 * len(each) + 40} for key, each in words.items()
            }
            schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
            # If the translation fails, the untranslated reply is still correct.
            with suppress(HiveletError):
                words = await self._ask(f"The user's message: {text}\n\n{as_text(words)}", _TRANSLATING, schema)
        lines = [f"- @{name}: {' '.join(words[f'skill{index}'].split())}" for index, (name, _) in enumerate(skills)]
        head = [words["sorry"]] if text or not lines else []
        return "\n".join(
            [" ".join([*head, *([words["offer"]] if lines else [])]), *lines, *([f"(+{more})"] if more > 0 else [])]
        )
