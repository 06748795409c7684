"""Defines the Prometheus metrics of the platform's own processes. No label holds text that a caller chose."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import REGISTRY as REGISTRY
from prometheus_client import Counter, Gauge, Histogram, Metric, disable_created_metrics
from prometheus_client.registry import Collector

PORT = 9090
_SECONDS = (0.01, 0.05, 0.25, 1, 2.5, 10, 30, 120, 600, 3_600)
_MODEL = ("namespace", "model")
disable_created_metrics()  # type: ignore[no-untyped-call]

DECISIONS = Counter("hivelet_decisions", "The guardian's decisions.", ["action", "outcome"])

WORKERS = Gauge("hivelet_workers", "Workers linked to this gateway.", ["role"])
LINK_REQUESTS = Counter("hivelet_link_requests", "Requests from workers.", ["op"])
MEMORY_FAILURES = Counter("hivelet_memory_failures", "Times that memory or the embedder failed.", ["part"])
RUNS = Counter("hivelet_runs", "Runs that have ended.", ["state", "reason"])
RUN_SECONDS = Histogram("hivelet_run_seconds", "From a run's start to its end.", buckets=_SECONDS)
TASKS = Counter("hivelet_tasks", "Tasks that have ended.", ["role", "state"])
TASK_WAIT = Histogram("hivelet_task_wait_seconds", "Until a task's first worker took it.", ["role"], buckets=_SECONDS)
MODEL_CALLS = Counter("hivelet_model_calls", "Attempts at a model call.", [*_MODEL, "outcome"])
MODEL_SECONDS = Histogram(
    "hivelet_model_seconds", "The duration of an attempt at a model call.", _MODEL, buckets=_SECONDS
)
MODEL_TOKENS = Counter("hivelet_model_tokens", "Tokens that providers reported.", _MODEL)
MODEL_USD = Counter("hivelet_model_usd", "The price of model calls in dollars, where it is known.", _MODEL)
BACKLOG = Gauge("hivelet_backlog", "Queued tasks, and open questions. Each gateway counts all.", ["of"])
STORE_BYTES = Gauge("hivelet_store_bytes", "Redis's memory: `used`, and `max`, which is 0 for no limit.", ["kind"])
STORE_FAILURES = Counter("hivelet_store_failures", "Times that the gateway's timers could not reach Redis.")

RECONCILES = Counter("hivelet_reconciles", "The operator's reconciles.", ["outcome"])
RECONCILE_SECONDS = Histogram("hivelet_reconcile_seconds", "The duration of a reconcile.", buckets=_SECONDS)
LEADER = Gauge("hivelet_operator_leader", "Whether this operator holds the Lease.")


class SummedMetrics(Collector):
    """Collects the metrics summed over namespaces and models, for a port that every team's pods can reach."""

    def collect(self) -> Iterator[Metric]:
        for family in REGISTRY.collect():
            sums: dict[tuple[str, tuple[tuple[str, str], ...]], float] = defaultdict(float)
            for sample in family.samples:
                kept = tuple(each for each in sample.labels.items() if each[0] not in _MODEL)
                sums[sample.name, kept] += sample.value
            summed = Metric(family.name, family.documentation, family.type, family.unit)
            for (name, labels), value in sums.items():
                summed.add_sample(name, dict(labels), value)
            yield summed
