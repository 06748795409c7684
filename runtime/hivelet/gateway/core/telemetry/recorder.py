"""Records metrics for ended tasks, and sends tasks and effects as spans.

The gateway makes every span, from what it sees and what workers commit, so a zombie needs no access to a collector. A
trace's id is the run's id, and a task's span id is derived from the task's id, so any gateway can add to any trace.
"""

import json
import logging
import os
import re
import secrets
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hivelet.base import metrics
from hivelet.base.values import digest
from hivelet.errors import Reason
from hivelet.gateway.core.records.tasks import EndedTask
from hivelet.gateway.core.telemetry.genai import Span, agent_span
from hivelet.protocol.worker.effects import Effect
from hivelet.resources.pools import Role, WorkerPool

if TYPE_CHECKING:
    from hivelet.gateway.core.telemetry.exporter import Exporter

log = logging.getLogger(__name__)
_REASONS = {*Reason, "OOMKilled", "Evicted", "Crashed", "Unschedulable", "ImagePullBackOff", "QuotaExceeded"}


def _span_id(task: str) -> int:
    return int(digest(task)[:16], 16)


class Telemetry:
    def __init__(self) -> None:
        self._exporter: Exporter | None = None
        self._content = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() == "true"
        if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
            from hivelet.gateway.core.telemetry import exporter

            self._exporter = exporter.Exporter()

    @property
    def traces(self) -> bool:
        return self._exporter is not None

    def close(self) -> None:
        if self._exporter:
            self._exporter.close()

    def _send(self, span: Span, run: str, id: int, parent: str | None, times: tuple[int, int]) -> None:
        if self._exporter:
            trace = int(run if re.fullmatch("[0-9a-f]{32}", run) else digest(run), 16)
            content: Mapping[str, object] = span.content if self._content else {}
            texts = {name: json.dumps(value, ensure_ascii=False) for name, value in content.items()}
            attributes = {**span.attributes, **texts, "hivelet.run.id": run}
            self._exporter.send(span, attributes, trace, id, _span_id(parent) if parent else None, times)

    def send_effect_span(self, span: Span, run: str, effect: Effect, seconds: float) -> None:
        now = time.time_ns()
        self._send(span, run, secrets.randbits(63) + 1, effect.lease.task, (now - int(seconds * 1e9), now))

    def ended(self, task: EndedTask) -> None:
        """Records the metrics, the log line and the span of a task that has ended."""
        role = WorkerPool.parse(task.pool).role
        metrics.TASKS.labels(role, task.state).inc()
        if task.started_us:
            metrics.TASK_WAIT.labels(role).observe(max(task.started_us - task.born_us, 0) / 1e6)
        # A zombie's task is a root only when a sandbox stores its files, which is nobody's run.
        if task.id == task.run and role is not Role.ZOMBIE:
            # An agent's code may use any word as its reason, and a metric's labels must stay bounded.
            reason = task.reason if task.reason in _REASONS else "Other" if task.reason else ""
            metrics.RUNS.labels(task.state, reason).inc()
            metrics.RUN_SECONDS.observe(max(task.ended_us - task.born_us, 0) / 1e6)
        if log.isEnabledFor(level := logging.INFO if task.reason else logging.DEBUG):
            about = {"about": {"run": task.run, "task": task.id}}
            log.log(level, "A task of %s has ended: %s", task.pool, task.reason or task.state, extra=about)
        if self._exporter:
            times = (task.born_us * 1_000, task.ended_us * 1_000)
            self._send(agent_span(task), task.run, _span_id(task.id), task.parent, times)
