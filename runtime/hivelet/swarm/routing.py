"""Who gets a request: by the cheapest means that is sure."""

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

_KEPT = "member"
_PLAN, _NOBODY, _ADVICE = "(plan)", "(nobody)", "(recommend)"
_NO_MEMBER = {"planner": "the planner", "tool": "the tool `recommend`"}
_WISH = r"(?:(?:hi|hello|please|now|can i|could i|may i|let me|i want to|i need to|i would like to|i'd like to)\W+)*"
_CHOOSING = "You are the front desk of a team. Choose who gets the user's last message. Reply with JSON alone."
_TRANSLATING = "Translate each value into the language of the user's message. Add nothing. Reply with JSON alone."
_SORRY, _OFFER = "Nobody here can help with that.", "This is what I can do:"
_UNSURE = "I cannot tell whom that is for just now. Try again, or start with a name."
_RECENT_MESSAGES, _MESSAGE_TOKENS, _REQUEST_TOKENS = 6, 150, 1_000
_LISTED_SKILLS = 30


def requested(text: str, names: Collection[str]) -> tuple[str, str] | None:
    """Whom a message asks for by name, and the rest of it. Only its start counts, so a quoted text asks for nobody."""
    start = text.lstrip()[:300].replace("\u2019", "'")
    for name in sorted(names, key=len, reverse=True):
        spoken = name.replace("-", "[- ]")
        asks = rf"{_WISH}(?:chat|talk|speak) (?:with|to) (?:the )?@?{spoken}(?: (?:agent|team))?"
        if found := re.match(rf"@{name}(?![-\w@]|\.\w)[\s,:]*", start, re.IGNORECASE):
            return name, text.lstrip()[found.end() :]
        if found := re.match(rf"{asks}(?:\W+please)?(?:\s*$|\s*[,.:;!?]+\s*| (?=about ))", start, re.IGNORECASE):
            return name, text.lstrip()[found.end() :] and text
    return None


@dataclass(frozen=True)
class Routed:
    route: RoutingDecision
    text: str
    """The request as its member gets it or, with nobody, the reply."""


def is_open_ended(grant: Grant) -> bool:
    """Whether zombies, or a planner of the user's own, may do what no member can."""
    return grant.zombie_tools is not None or "/" not in (grant.planner or "")


def transcript(history: list[dict[str, str]]) -> str:
    """The last turns, short enough for any model."""
    recent = [each for each in history if each["role"] != "system"][-_RECENT_MESSAGES:]
    return "\n".join(f"{each['role']}: {tokens.clipped(each['content'], _MESSAGE_TOKENS)}" for each in recent)


class SwarmRouter:
    def __init__(self, attempt: Attempt, text: str) -> None:
        self._attempt, self._ctx, self._text = attempt, Context(attempt), text
        self._task_config, self._open_ended = attempt.task_config, is_open_ended(attempt.task_config.grant)
        self._advises = bool(attempt.task_config.grant.tools) and attempt.task_config.has_model

    async def route(self) -> Routed:
        routed = await self._decide()
        route = routed.route
        said = f"Routed to {route.to or _NO_MEMBER.get(route.by, 'nobody')}. {route.why}"
        await self._attempt.journal.remote(Progress, "route", None, text=said, route=route)
        return routed

    async def _direct(self) -> tuple[RoutingDecision | None, str]:
        task_config, session = self._task_config, self._ctx.session
        names = [*task_config.peers, task_config.name]
        # Only the front door keeps a member: a message that is meant to leave one would not reach an inner swarm.
        keeps = task_config.chat and not task_config.origin.chain
        if asked := requested(self._text, names):
            name, rest = asked
            if keeps and task_config.conversation:
                await session.set(_KEPT, name)
            route = RoutingDecision(by="request", to=name, why="The message asks for it by name.")
            return (None, rest) if name == task_config.name else (route, rest or self._text)
        kept = None
        if keeps and task_config.conversation and task_config.conversation.follows:
            kept = await session.get(_KEPT)
        elif keeps:
            earlier = (requested(each["content"], names) for each in await session.history() if each["role"] == "user")
            kept = [None, *(each[0] for each in earlier if each)][-1]
        why = f"It was asked for by name earlier. Start a message with @{task_config.name} to leave it."
        return RoutingDecision(by="session", to=kept, why=why) if kept in task_config.peers else None, self._text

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
                await self._offer(matched, None),
            )
        scores = " and ".join(f"{name} {score:.2f}" for name, score in matched.scores)
        if matched.sure:
            return Routed(
                RoutingDecision(by="examples", to=matched.scores[0][0], why=f"Its examples fit best: {scores}."), text
            )
        if len(matched.skills) == 1 and not (self._open_ended or self._advises or matched.scores or matched.failed):
            return Routed(RoutingDecision(by="only", to=next(iter(matched.skills)), why="It is the only member."), text)
        why = f"No member's examples are sure: {scores}." if scores else "There are no examples to go by."
        choice, sorry = _PLAN if self._open_ended else _NOBODY, _SORRY
        if self._advises or (self._task_config.has_model and matched.skills):
            choice, why = await self._choose(matched, asked)
        elif matched.failed:
            why, sorry = "The embedder failed, so no examples were compared.", _UNSURE
        if choice == _PLAN:
            return Routed(RoutingDecision(by="planner", why=why), text)
        if choice == _ADVICE:
            return Routed(RoutingDecision(by="tool", why=why), text)
        if choice == _NOBODY:
            return Routed(RoutingDecision(by="nobody", why=why), await self._offer(matched, asked, sorry))
        return Routed(RoutingDecision(by="model", to=choice, why=why), text)

    async def _ask(self, prompt: str, system: str, schema: dict[str, Any]) -> Json:
        return await self._ctx.invoke(prompt, system=system, output=schema)

    async def _choose(self, matched: IntentMatch, text: str) -> tuple[str, str]:
        options = {name: self._task_config.peers[name] or name for name in matched.skills}
        options[_PLAN] = "It takes several of them" + (", or it is work for none of them." if self._open_ended else ".")
        if self._advises:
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

    async def _offer(self, matched: IntentMatch, text: str | None, sorry: str = _SORRY) -> str:
        """The list is made here, from the manifests. A model only translates its entries, one for one."""
        skills = [(name, skill) for name, own in matched.skills.items() for skill in own]
        skills, more = skills[:_LISTED_SKILLS], len(skills) - _LISTED_SKILLS
        words = {"sorry": sorry, "offer": _OFFER, **{f"skill{index}": each for index, (_, each) in enumerate(skills)}}
        if text and self._task_config.has_model:
            fields = {
                key: {"type": "string", "minLength": 1, "maxLength": 2 * len(each) + 40} for key, each in words.items()
            }
            schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
            # The reply is as true in the manifests' own words.
            with suppress(HiveletError):
                words = await self._ask(f"The user's message: {text}\n\n{as_text(words)}", _TRANSLATING, schema)
        lines = [f"- @{name}: {' '.join(words[f'skill{index}'].split())}" for index, (name, _) in enumerate(skills)]
        head = [words["sorry"]] if text or not lines else []
        return "\n".join(
            [" ".join([*head, *([words["offer"]] if lines else [])]), *lines, *([f"(+{more})"] if more > 0 else [])]
        )
