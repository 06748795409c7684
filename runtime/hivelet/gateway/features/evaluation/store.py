"""Notes which entries of its recording a dry run has used."""

from collections.abc import Mapping

from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import record_effect
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.effects import Effect


class EvaluationStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def answer_call(
        self, worker: WorkerInfo, effect: Effect, run: str, matches: Mapping[int, Outcome], *, taints: bool
    ) -> Outcome:
        """Journals the next of the outcomes that match a call, by their places in the recording, and returns it."""
        script = Script("features/evaluation/lua/answer_call.lua")
        stored = [(str(place), each.model_dump_json(exclude_defaults=True)) for place, each in matches.items()]
        return await record_effect(
            self._database, script, worker, effect, Outcome(), run=run, matches=stored, taints=taints
        )
