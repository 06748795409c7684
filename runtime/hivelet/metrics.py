from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
WORKERS = Gauge("hivelet_workers", "Workers linked to this gateway.", ["role"], registry=REGISTRY)
LINK_REQUESTS = Counter("hivelet_link_requests", "Requests from workers.", ["op"], registry=REGISTRY)
MEMORY_FAILURES = Counter(
    "hivelet_memory_failures", "Times that memory or the embedder failed.", ["part"], registry=REGISTRY
)
