"""What an OTLP receiver got."""

from types import SimpleNamespace

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def spans_in(bodies):
    exports = map(ExportTraceServiceRequest.FromString, bodies)
    return [
        SimpleNamespace(
            name=span.name,
            trace=span.trace_id.hex(),
            id=span.span_id,
            parent=span.parent_span_id,
            nanos=span.end_time_unix_nano - span.start_time_unix_nano,
            has={each.key: next(iter(MessageToDict(each.value).values())) for each in span.attributes},
        )
        for export in exports
        for resource in export.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
