"""Builds every feature on one engine, and gives each the parts that it uses. A new feature is added here."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from hivelet.gateway.api.a2a import pushes
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.engine import Engine
from hivelet.gateway.core.in_flight import InFlight
from hivelet.gateway.core.leases import Leases
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.timers import poll_due
from hivelet.gateway.features.agents.reports import AgentReports
from hivelet.gateway.features.agents.routes import RunManifests
from hivelet.gateway.features.agents.store import AgentStore
from hivelet.gateway.features.approvals.effects import ApprovalEffects
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.approvals.webhooks import ApprovalWebhooks
from hivelet.gateway.features.audit.search import AuditSearch
from hivelet.gateway.features.audit.signer import AuditSigner
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.features.chats.chats import Chats
from hivelet.gateway.features.chats.store import ChatStore
from hivelet.gateway.features.delegation.effects import DelegationEffects
from hivelet.gateway.features.delegation.following import ChildFollower
from hivelet.gateway.features.delegation.plans import PlanEffects
from hivelet.gateway.features.delegation.store import DelegationStore
from hivelet.gateway.features.discovery.directory import Directory
from hivelet.gateway.features.discovery.effects import DiscoveryEffects
from hivelet.gateway.features.discovery.registration import Registrar
from hivelet.gateway.features.embeddings.embedder import Embedder
from hivelet.gateway.features.embeddings.failure_events import FailureEvents
from hivelet.gateway.features.evaluation.dry_runs import DryRuns
from hivelet.gateway.features.evaluation.recordings import Recordings
from hivelet.gateway.features.evaluation.store import EvaluationStore
from hivelet.gateway.features.events.bus import EventBus
from hivelet.gateway.features.events.effects import EventEffects
from hivelet.gateway.features.events.schemas import SchemaRegistry
from hivelet.gateway.features.events.store import EventStore
from hivelet.gateway.features.external_agents.client import ExternalServices
from hivelet.gateway.features.external_agents.runner import ExternalAgentRunner
from hivelet.gateway.features.history.details import RunHistory
from hivelet.gateway.features.history.journals import TaskJournals
from hivelet.gateway.features.history.retries import RunRetries
from hivelet.gateway.features.history.search import RunSearch
from hivelet.gateway.features.history.secrets import HiddenSecrets
from hivelet.gateway.features.history.steps import TaskSteps
from hivelet.gateway.features.history.store import HistoryStore
from hivelet.gateway.features.memory.effects import MemoryEffects
from hivelet.gateway.features.memory.indexing import Indexer
from hivelet.gateway.features.memory.kv import ValueEffects
from hivelet.gateway.features.memory.stores.collections import CollectionStore
from hivelet.gateway.features.memory.stores.kv import ValueStore
from hivelet.gateway.features.memory.user_data import UserData
from hivelet.gateway.features.models.attempts import ModelAttempts
from hivelet.gateway.features.models.calls import ModelCalls
from hivelet.gateway.features.models.checks import ProfileChecks
from hivelet.gateway.features.models.effects import ModelEffects
from hivelet.gateway.features.models.litellm_client import LiteLLMModels
from hivelet.gateway.features.models.selection import ModelSelector
from hivelet.gateway.features.models.stats import LiveProfiles
from hivelet.gateway.features.models.store import ModelStore
from hivelet.gateway.features.namespaces.administration import StateAdministration
from hivelet.gateway.features.namespaces.publisher import Publisher
from hivelet.gateway.features.namespaces.retention import Retention
from hivelet.gateway.features.namespaces.stores.archives import ArchiveStore
from hivelet.gateway.features.namespaces.stores.backups import BackupStore
from hivelet.gateway.features.namespaces.stores.skills import SkillStore
from hivelet.gateway.features.push_notifications.deliveries import PushNotifications
from hivelet.gateway.features.push_notifications.store import PushStore
from hivelet.gateway.features.sandboxes.effects import SandboxEffects
from hivelet.gateway.features.sandboxes.store import SandboxStore
from hivelet.gateway.features.sessions.effects import SessionEffects
from hivelet.gateway.features.sessions.sessions import Sessions
from hivelet.gateway.features.sessions.store import SessionStore
from hivelet.gateway.features.skills.effects import SkillEffects
from hivelet.gateway.features.tools.caller_tokens import CallerTokens
from hivelet.gateway.features.tools.checks import ToolServerChecks
from hivelet.gateway.features.tools.effects import ToolEffects
from hivelet.gateway.features.tools.endpoints import CommandAddresses, ServerClients
from hivelet.gateway.features.tools.oauth import AccessTokens
from hivelet.gateway.features.tools.remote_tools import RemoteTools
from hivelet.gateway.features.tools.store import ToolStore
from hivelet.gateway.features.usage.reports import UsageReports
from hivelet.gateway.features.usage.store import UsageStore
from hivelet.gateway.features.webhooks.receiver import WebhookReceiver
from hivelet.gateway.features.webhooks.store import WebhookStore
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.protocol.credentials.signing import Keyring


def new_publisher(engine: Engine) -> Publisher:
    """Returns a publisher of catalogs, which local mode needs before it has a gateway."""
    archives = ArchiveStore(engine.database, engine.catalog_store)
    return Publisher(engine.catalog_store, engine.catalogs, archives, engine.runs, SkillStore(engine.database))


class Gateway:
    """Holds the features' services, the table of effects and the background loops.

    An attribute whose name ends in `_in` takes a catalog, and returns that namespace's service.
    """

    def __init__(
        self,
        engine: Engine,
        secrets: Secrets,
        egress: Egress,
        keyring: Keyring,
        commands: CommandAddresses | None = None,
        manifests: RunManifests | None = None,
    ) -> None:
        self.manifests = manifests
        self.engine, self.egress, self.keyring = engine, egress, keyring
        self.effects = EffectDispatcher(engine)
        self.in_flight = InFlight(engine.tasks, engine.pubsub)
        self.runs_in = partial(Runs, engine)
        self.leases_of = partial(Leases, engine)
        self.loops: dict[str, Callable[[], Awaitable[None]]] = {}
        """The background loops that must keep running beside the server, by the name that the log shows."""
        self._poll_due = partial(poll_due, engine)
        # A feature may use those above it. `pyproject.toml` holds the imports to the same order.
        self._add_audit()
        self._add_namespaces()
        self._add_approvals()
        self._add_push_notifications()
        self._add_sessions()
        self._add_events()
        self._add_webhooks(secrets)
        self._add_tools(secrets, commands)
        self._add_models(secrets)
        self._add_usage()
        self._add_embeddings()
        self._add_memory()
        self._add_discovery()
        self._add_sandboxes()
        self._add_skills()
        self._add_history()
        self._add_external_agents(secrets)
        self._add_delegation()
        self._add_evaluation()
        self._add_chats()
        self._add_agents(secrets)

    async def close(self) -> None:
        """Closes the connections to other hosts, and sends the last spans."""
        await self._tools.close()
        await self.egress.close()
        await asyncio.to_thread(self.engine.telemetry.close)

    def _add_audit(self) -> None:
        engine = self.engine
        self.audit = AuditSigner(
            AuditStore(engine.database), engine.schedule, self.keyring, engine.config.audit_records
        )
        self.audit_search = AuditSearch(AuditStore(engine.database))
        self.loops["audit seals"] = self.audit.serve

    def _add_namespaces(self) -> None:
        engine, database = self.engine, self.engine.database
        archives = ArchiveStore(database, engine.catalog_store)
        self.publisher = new_publisher(engine)
        self.administration = StateAdministration(
            self.publisher,
            engine.catalog_store,
            archives,
            BackupStore(database),
            AuditStore(database),
            engine.files,
            engine.config.archive_seconds,
        )
        self.loops["archives"] = Retention(self.administration, archives, engine.files, engine.health).serve

    def _add_approvals(self) -> None:
        questions = self.engine.questions
        self.approvals_in = partial(Approvals, questions, self.engine.files, self.runs_in)
        ApprovalEffects(questions).register(self.effects)
        self.loops["approval webhooks"] = ApprovalWebhooks(questions, self.egress, self._poll_due).serve

    def _add_push_notifications(self) -> None:
        self.pushes = PushNotifications(PushStore(self.engine.database), self.engine.runs, self._poll_due)
        self.loops["push notifications"] = partial(self.pushes.serve, partial(pushes.send, self.egress))

    def _add_sessions(self) -> None:
        store, retention = SessionStore(self.engine.database), self.engine.config.retention_seconds
        self.sessions_of = partial(Sessions, store, retention)
        self.session_effects = SessionEffects(store, self.engine.tasks, retention)
        self.session_effects.register(self.effects)

    def _add_events(self) -> None:
        store, catalogs, retention = (
            EventStore(self.engine.database),
            self.engine.catalogs,
            self.engine.config.retention_seconds,
        )
        self.schemas = partial(SchemaRegistry, store)
        self.events_in = partial(EventBus, store, catalogs, self.runs_in, retention)
        EventEffects(store, catalogs, retention).register(self.effects)

    def _add_webhooks(self, secrets: Secrets) -> None:
        self.webhooks = WebhookReceiver(WebhookStore(self.engine.database), self.engine.catalogs, secrets, self.runs_in)

    def _add_tools(self, secrets: Secrets, commands: CommandAddresses | None) -> None:
        engine, store = self.engine, ToolStore(self.engine.database)
        self.caller_tokens = CallerTokens(store, self.keyring)
        tokens = AccessTokens(secrets, self.egress, self.caller_tokens)
        self._tools = RemoteTools(ServerClients(secrets, self.egress, tokens, commands))
        self.tool_checks = ToolServerChecks(self._tools)
        ToolEffects(
            store,
            self._tools,
            engine.catalogs,
            engine.files,
            self.in_flight,
            engine.pubsub,
            engine.telemetry,
            engine.config.lease_seconds,
        ).register(self.effects)

    def _add_models(self, secrets: Secrets) -> None:
        engine, store = self.engine, ModelStore(self.engine.database)
        self.models = LiteLLMModels(secrets, self.egress)
        self.profiles = LiveProfiles(store, self.models)
        self._selector = ModelSelector(store, self.profiles, self.models)
        calls = ModelCalls(
            self.models,
            store,
            self._selector,
            self.session_effects,
            engine.files,
            ModelAttempts(engine.budgets, engine.drafts, self.in_flight),
            self.in_flight,
            engine.pubsub,
            engine.telemetry,
        )
        ModelEffects(store, self._selector, calls).register(self.effects)

    def _add_usage(self) -> None:
        engine = self.engine
        archives = ArchiveStore(engine.database, engine.catalog_store)
        self.usage = UsageReports(UsageStore(engine.database), engine.catalogs, archives)

    def _add_embeddings(self) -> None:
        engine = self.engine
        self._failures = FailureEvents(self.events_in)
        self.embedder = Embedder(self.models, engine.budgets, engine.catalogs, engine.pubsub, self._failures)

    def _add_memory(self) -> None:
        database = self.engine.database
        store = CollectionStore(database)
        indexer = Indexer(store, self.embedder, self._failures, self.engine.catalogs)
        self.user_data = UserData(store, SessionStore(database))
        MemoryEffects(store, self.embedder, indexer, self._failures).register(self.effects)
        ValueEffects(ValueStore(database)).register(self.effects)
        self.loops["memory indexing"] = partial(indexer.serve, self.engine.schedule)

    def _add_discovery(self) -> None:
        catalogs = self.engine.catalogs
        self.registrar = Registrar(catalogs, self.schemas)
        self.directory_in = partial(Directory, catalogs, self.engine.presence, self.schemas, self.embedder)
        DiscoveryEffects(self.directory_in, self.embedder, self.profiles).register(self.effects)

    def _add_delegation(self) -> None:
        engine, store = self.engine, DelegationStore(self.engine.database)
        plans = PlanEffects(store, engine.tasks, engine.runs, self.models, self._tools, self._journals)
        plans.register(self.effects)
        ChildFollower(store, engine.drafts, engine.pubsub).register(self.effects)
        DelegationEffects(
            store, engine.tasks, engine.runs, plans, self._selector, self.retries, engine.config.confirm_model_code
        ).register(self.effects)

    def _add_evaluation(self) -> None:
        engine = self.engine
        DryRuns(EvaluationStore(engine.database), engine.tasks, self.effects).register()
        self.recordings = Recordings(self._journals, engine.runs, engine.tasks, engine.files)

    def _add_sandboxes(self) -> None:
        SandboxEffects(SandboxStore(self.engine.database), self.engine.config.confirm_model_code).register(self.effects)

    def _add_skills(self) -> None:
        SkillEffects(SkillStore(self.engine.database), self.engine.files).register(self.effects)

    def _add_history(self) -> None:
        engine, store = self.engine, HistoryStore(self.engine.database)
        self.history_in = partial(RunHistory, store, self.approvals_in)
        self.steps_in = partial(TaskSteps, store, SessionStore(engine.database), engine.files, engine.runs)
        self.run_search = RunSearch(store, engine.runs)
        self.hidden_secrets = HiddenSecrets(store)
        self.retries = RunRetries(store, engine.runs, engine.tasks)
        self._journals = TaskJournals(store, engine.tasks)

    def _add_external_agents(self, secrets: Secrets) -> None:
        engine = self.engine
        services = ExternalServices(
            engine.catalogs, engine.tasks, engine.files, self.leases_of, self.effects, secrets, self.egress
        )
        self.loops["external agents"] = ExternalAgentRunner(services, engine.pubsub).serve

    def _add_chats(self) -> None:
        database = self.engine.database
        self.chats_of = partial(Chats, ChatStore(database), SessionStore(database), self.runs_in, self.history_in)

    def _add_agents(self, secrets: Secrets) -> None:
        database = self.engine.database
        profiles = ProfileChecks(ModelStore(database), self.models, self.egress)
        self.agent_reports = AgentReports(AgentStore(database), self.engine.catalogs, profiles, secrets, self.usage)
