"""Look up, run, record."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from hivelet.errors import HiveletError, TaskFailed
from hivelet.link import messages as m
from hivelet.link.records import Header, Job, Outcome
from hivelet.sdk import branches, failures
from hivelet.sdk.connection import Link, Released
from hivelet.sdk.parking import Activity
from hivelet.sdk.workspace import Workspace
from hivelet.values import Json, as_json, digest


def _fingerprint(arguments: object) -> str:
    # A step may be handed a client or the context. Such an object counts by its type alone.
    return digest(json.dumps(arguments, default=lambda other: type(other).__name__, skipkeys=True))


class Journal:
    def __init__(
        self,
        link: Link,
        assignment: m.Assignment,
        workspace: Workspace,
        activity: Activity,
        abort: Callable[[HiveletError], None],
    ) -> None:
        self._link = link
        self._lease = assignment.lease
        self._entries = assignment.journal
        self._workspace = workspace
        self._activity = activity
        self._abort = abort

    async def _look_up(self, kind: str, name: str, arguments: object) -> tuple[str, Header, Outcome | None]:
        key = branches.CURRENT.get().next_key()
        header = Header(kind=kind, name=name[:200], digest=_fingerprint(arguments))
        await self._activity.admit()
        entry = self._entries.pop(key, None)
        if entry and entry.header != header:
            # The code has strayed from its past, so it does not get to handle this.
            self._abort(entry.header.mismatch(header))
            raise Released
        return key, header, entry.outcome if entry else None

    async def local(self, kind: str, name: str, arguments: object, run: Callable[[], Awaitable[object]]) -> Json:
        """Runs something in this worker, unless an earlier attempt has."""
        key, header, outcome = await self._look_up(kind, name, arguments)
        raised: Exception | None = None
        if outcome is None:
            with self._activity.effect(key):
                try:
                    with self._activity.scope(f"{key}."):
                        outcome = Outcome(value=as_json(await run(), f"The result of {kind} `{name}`"))
                except (Exception, SystemExit) as error:
                    # asyncio answers a SystemExit by stopping the loop, and with it every other task.
                    raised = error if isinstance(error, Exception) else RuntimeError(f"The code raised {error!r}.")
                    outcome = Outcome(value=failures.partial_of(raised), error=failures.pack(raised))
                async with self._workspace.committing() as changed:
                    commit = m.Commit(lease=self._lease, key=key, header=header, outcome=outcome, changed=changed)
                    await self._link.request(commit, m.Answer)
        if outcome.error:
            raised = raised or failures.with_partial(failures.unpack(outcome.error), outcome.value)
            raised.add_note(f"(in {kind} `{name}`)")
            raise raised
        return outcome.value

    async def remote(self, effect: type[m.AnyEffect], name: str, arguments: object, /, **fields: Any) -> Outcome:
        """Has the gateway do something, unless it has already. `arguments` is what a replay must repeat."""
        key, header, outcome = await self._look_up(effect.model_fields["op"].default, name, arguments)
        if outcome is None:
            request = effect(lease=self._lease, key=key, header=header, **fields)
            with self._activity.effect(key, outside=effect is not m.Call) as waiting:
                outcome = (await self._link.request(request, m.Answer, waiting)).outcome
        if error := outcome.error:
            raised = (TaskFailed if effect is m.Call else HiveletError)(error.reason, error.message)
            raise failures.with_partial(raised, outcome.value)
        return outcome

    async def call(self, target: str, job: Job, *, planned: bool = False, index: int | None = None) -> Outcome:
        arguments = job.model_dump(mode="json", exclude_defaults=True)
        try:
            return await self.remote(m.Call, target, arguments, target=target, job=job, planned=planned, index=index)
        except TaskFailed as error:
            name = target if index is None else f"{target}[{index}]"
            named = TaskFailed(error.reason, f"Task `{name}`: {error.message}")
            raise failures.with_partial(named, failures.partial_of(error)) from None
