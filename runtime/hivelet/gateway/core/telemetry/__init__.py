"""Metrics and OpenTelemetry spans for tasks and effects."""
