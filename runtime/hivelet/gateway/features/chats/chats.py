"""Lists, reads and deletes the conversations of one caller."""

from contextlib import suppress

from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import as_text
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.conversations import Conversation, user_key
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.chats.messages import ChatDetail, ChatPage, ChatQuestion, ChatRow, ChatTurn
from hivelet.gateway.features.chats.store import ChatStore, StoredChat, TurnFacts
from hivelet.gateway.features.history.details import RunHistory
from hivelet.gateway.features.history.spend import usage_of
from hivelet.gateway.features.sessions.store import SessionStore
from hivelet.gateway.features.sessions.transcript import StoredTurn
from hivelet.protocol.files import File
from hivelet.resources.catalog import Catalog

_PAGE, _MOST_READS, _TITLE_CHARACTERS = 100, 10, 120


def _unknown_chat() -> HiveletError:
    return HiveletError(Reason.NOT_FOUND, "There is no such chat. It may have expired, or been deleted.")


def _said(turn: StoredTurn) -> tuple[str | None, str | None]:
    """Returns a turn's request and reply. Storage format 1 has them among its steps."""
    if turn.request or turn.withheld:
        return turn.request.text if turn.request else None, turn.reply.text if turn.reply else None
    texts = [each.text for each in turn.steps] or [""]
    return texts[0], texts[-1] if texts[1:] else None


def _turn(number: int, turn: StoredTurn, facts: TurnFacts | None) -> ChatTurn:
    request, reply = _said(turn)
    asked = [ChatQuestion(text=each.text, answer=each.messages()[1].text) for each in turn.asked]
    state = "working" if turn.unfinished else "failed" if turn.error else "completed"
    said = {"number": number, "request": request, "reply": reply, "error": turn.error, "asked": asked}
    if facts is None:
        return ChatTurn(**said, state=state)
    if request and facts.inputs:
        # The model is told about the files at the end of the request, and the chat shows the files themselves.
        said["request"] = request.removesuffix(as_text(f"Files: {', '.join(facts.inputs)}")).removesuffix("\n\n")
    return ChatTurn(
        **said,
        **facts.model_dump(include={"run", "tool_calls", "retry_of"}),
        state=facts.state.shown if facts.state else state,
        decided=facts.decided,
        inputs={path: file.size for path, file in facts.inputs.items()},
        outputs={path: file.size for path, file in facts.outputs.items()},
        seconds=facts.ended_ms and facts.ended_ms / 1e3 - facts.born_us / 1e6,
        usage=usage_of(facts.tokens, facts.nanos),
        unconfirmed=usage_of(facts.unconfirmed_tokens, facts.unconfirmed_nanos),
    )


class Chats:
    """Serves the conversations that a caller has had under its own name, and not those of the users that it names."""

    def __init__(
        self,
        store: ChatStore,
        sessions: SessionStore,
        runs_in: PerNamespace[Runs],
        history_in: PerNamespace[RunHistory],
        catalog: Catalog,
        caller: str,
    ) -> None:
        self._store, self._sessions = store, sessions
        self._runs, self._history = runs_in(catalog), history_in(catalog)
        self._tenant, self._caller = catalog.tenant, caller

    def _key(self, agent: str, id: str) -> str:
        return Conversation(caller=self._caller, user="", agent=agent, id=id, idle_seconds=0).key

    async def _row(self, chat: StoredChat) -> ChatRow:
        title = chat.title
        if title is None:
            first = (await self._sessions.turns(self._tenant, chat.key, 1)).turns
            title = " ".join(((first and _said(first[0])[0]) or "")[:_TITLE_CHARACTERS].split())
        return ChatRow(agent=chat.agent, id=chat.id, title=title, updated=chat.updated_ms / 1e3)

    async def page(self, offset: int) -> ChatPage:
        found: list[StoredChat] = []
        next: int | None = offset
        for _ in range(_MOST_READS):
            if next is not None and len(found) < _PAGE:
                more, next = await self._store.page(self._tenant, user_key(self._caller, ""), next, _PAGE - len(found))
                found += more
        rows = [await self._row(each) for each in found]
        return ChatPage(chats=sorted(rows, key=lambda each: -each.updated), next=next)

    async def read(self, agent: str, id: str, before: int | None) -> ChatDetail:
        """Returns the newest turns before the one numbered `before`, as many as one read of a transcript gives."""
        transcript = await self._sessions.turns(self._tenant, key := self._key(agent, id), before)
        if not transcript.turns:
            raise _unknown_chat()
        numbers, turns = range(transcript.unread, transcript.unread + len(transcript.turns)), []
        all_facts = await self._store.facts(self._tenant, key, numbers)
        for number, stored, facts in zip(numbers, transcript.turns, all_facts, strict=True):
            if facts and stored.unfinished and await self._runs.find(facts.run):
                facts = facts.model_copy(update={"inputs": await self._runs.inputs(facts.run)})
            turn = _turn(number, stored, facts)
            turns.append(turn.model_copy(update={"decided": await self._history.redacted(turn.decided)}))
            await yield_if_slow()
        return ChatDetail(turns=turns)

    async def file(self, agent: str, id: str, number: int, path: str, *, is_input: bool) -> tuple[str, File]:
        """Returns one of a turn's files, and the run that holds it."""
        (facts,) = await self._store.facts(self._tenant, self._key(agent, id), [number])
        if facts is None:
            raise _unknown_chat()
        files = facts.outputs
        if is_input:
            files = facts.inputs if facts.state else await self._runs.inputs(facts.run)
        if path not in files:
            raise HiveletError(Reason.NOT_FOUND, f"The turn has no file `{path}`. {suggest(path, files)}")
        return facts.run, files[path]

    async def delete(self, agent: str, id: str) -> None:
        """Deletes a conversation, and cancels its unfinished turns, which nobody could see any more."""
        if (runs := await self._store.delete(self._tenant, self._key(agent, id), user_key(self._caller, ""))) is None:
            raise _unknown_chat()
        for run in runs:
            with suppress(HiveletError):
                await self._runs.begin_cancel(run, self._caller)
