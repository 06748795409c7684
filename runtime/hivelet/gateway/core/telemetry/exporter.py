"""Sends spans to an OTLP collector. This module is imported only if a collector is configured."""

import os
from collections.abc import Mapping

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from hivelet import __version__
from hivelet.base.values import Json
from hivelet.gateway.core.telemetry.genai import Span

_CHARACTERS = 32_000
_EXPORT_SECONDS = 5


class Exporter:
    def __init__(self) -> None:
        named = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "hivelet"), "service.version": __version__}
        self._resource = Resource.create(named)
        self._scope = InstrumentationScope("hivelet", __version__)
        self._batches = BatchSpanProcessor(OTLPSpanExporter(timeout=_EXPORT_SECONDS), 8_192, max_export_batch_size=64)

    def send(
        self,
        span: Span,
        attributes: Mapping[str, Json],
        trace: int,
        id: int,
        parent: int | None,
        times: tuple[int, int],
    ) -> None:
        """Queues a span for export. `times` are its start and its end, in nanoseconds."""

        def context(id: int) -> SpanContext:
            return SpanContext(trace, id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

        given = {name: value for name, value in {**attributes, "error.type": span.error}.items() if value is not None}
        finished = ReadableSpan(
            span.name,
            context(id),
            context(parent) if parent else None,
            self._resource,
            {name: value[:_CHARACTERS] if isinstance(value, str) else value for name, value in given.items()},
            kind=SpanKind.CLIENT if span.client else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
            start_time=times[0],
            end_time=times[1],
            instrumentation_scope=self._scope,
        )
        self._batches.on_end(finished)

    def close(self) -> None:
        self._batches.shutdown()  # type: ignore[no-untyped-call]
