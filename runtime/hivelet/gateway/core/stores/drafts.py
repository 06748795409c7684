"""Publishes the pieces of live drafts. Redis stores none of them."""

from hivelet.gateway.storage.database import Database


class DraftChannels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, tenant: str, run: str) -> str:
        """Returns the channel that carries a run's drafts."""
        return self._database.key(tenant, f"drafts:{run}")

    @staticmethod
    def topic_of(run: str) -> str:
        """Returns the topic that `ask` signals."""
        return f"drafts:{run}"

    async def publish(self, tenant: str, run: str, message: str) -> None:
        await self._database.redis.publish(self.of(tenant, run), message)

    async def ask(self, tenant: str, run: str) -> None:
        """Asks the gateways that are writing a run's drafts to publish them from the start, and to keep doing so."""
        await self._database.signal_others(tenant, self.topic_of(run))
