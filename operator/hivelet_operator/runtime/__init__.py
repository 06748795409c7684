"""Provides leader election, the work queue and health checks."""
