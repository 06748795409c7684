"""Records metrics and OpenTelemetry spans for tasks and effects."""
