"""Defines the settings of the task state machine, and the object that holds its parts."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.deployments import Deployments
from hivelet.gateway.core.drafts import Drafts
from hivelet.gateway.core.health import StoreHealth
from hivelet.gateway.core.presence import Presence
from hivelet.gateway.core.records.tasks import EndedTask
from hivelet.gateway.core.schedule import DueTenants
from hivelet.gateway.core.stores.budgets import BudgetStore
from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.core.stores.demand import DemandStore
from hivelet.gateway.core.stores.drafts import DraftChannels
from hivelet.gateway.core.stores.due import DueStore
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.leases import LeaseStore
from hivelet.gateway.core.stores.questions import QuestionStore
from hivelet.gateway.core.stores.runs import RunStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.core.stores.versions import VersionStore
from hivelet.gateway.core.telemetry.recorder import Telemetry
from hivelet.gateway.core.waiters import Waiters
from hivelet.gateway.storage.bucket import Bucket, BucketConfig
from hivelet.gateway.storage.client import Sentinels, connect
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.gateway.storage.subscription import Subscription


@dataclass(frozen=True)
class EngineConfig:
    redis_url: str
    redis_password_file: Path | None = None
    sentinels: Sentinels | None = None
    bucket: BucketConfig | None = None
    key_prefix: str = "hivelet"
    accepted_losses: Collection[str] = ()
    """The risks of data loss in Redis that the administrator has accepted, by name."""
    retention_seconds: int = 86_400
    archive_seconds: int = 7 * 86_400
    """How long the state of a deleted namespace is kept."""
    lease_seconds: float = 15.0
    grace_seconds: float = 2.0
    """How long a worker that lost its link has to reconnect."""
    audit_records: int = 50_000
    """How many of a namespace's newest audit records are kept."""
    queued_tasks: int = 10_000
    """The number of queued tasks in a namespace at which new runs are refused. One target may have half as many."""
    confirm_model_code: bool = False
    """Whether code that a model wrote needs an approval. Set it where zombies run without a sandbox."""


class Engine:
    """Builds the parts of the task state machine, on one connection to Redis.

    Only the core and `gateway.app` use it. A feature is given just the parts that it needs.
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        self.database = database = Database(
            connect(config.redis_url, config.redis_password_file, config.sentinels), config.key_prefix
        )
        self.health = StoreHealth(database, config.accepted_losses)
        self.subscription = Subscription(database)
        self.pubsub = PubSub(database, self.subscription)
        self.drafts = Drafts(DraftChannels(database), self.subscription, self.pubsub)
        self.waiters: Waiters = {}
        self.runs = RunStore(database)
        self.tasks = TaskStore(database)
        self.leases = LeaseStore(database)
        self.questions = QuestionStore(database)
        self.budgets = BudgetStore(database)
        self.files = FileStore(database, Bucket(config.bucket, config.key_prefix) if config.bucket else None)
        self.demand = DemandStore(database)
        self.catalog_store = CatalogStore(database, self.subscription)
        self.schedule = DueTenants(DueStore(database), self.catalog_store, self.subscription)
        self.catalogs = Catalogs(self.catalog_store, self.demand, self.pubsub)
        self.deployments = Deployments(self.demand, VersionStore(database), self.pubsub)
        self.presence = Presence(self.catalog_store, self.subscription.own_channel, config.grace_seconds)
        self.telemetry = Telemetry()
        database.on_end = lambda row: self.telemetry.ended(EndedTask.stored(row))
