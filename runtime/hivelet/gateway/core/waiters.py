"""Hands a run's result straight to the request that waits for it, if the run ends through the same gateway."""

from contextlib import ExitStack

from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.storage.pubsub import PubSub, Watch

Waiters = dict[tuple[str, str], "RunWaiter"]
"""A gateway's waiters, by tenant and run."""


class RunWaiter(ExitStack):
    """Watches a run from before it is submitted, so that the run need not be read until it halts."""

    def __init__(self, waiters: Waiters, pubsub: PubSub) -> None:
        super().__init__()
        self._waiters, self._pubsub = waiters, pubsub
        self.watch = Watch()
        self.is_new = False
        """Whether the run was created under this watch. If not, it may have halted already."""
        self.ended: RunView | None = None

    def begin(self, tenant: str, run: str) -> None:
        self.enter_context(self._pubsub.adding(self.watch, tenant, [f"halt:{run}"]))
        self._waiters[tenant, run] = self
        self.callback(self._waiters.pop, (tenant, run), None)
