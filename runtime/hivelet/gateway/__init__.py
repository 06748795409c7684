"""Implements the gateway, through which callers, workers and the operator reach Redis, models and remote tools."""

import os

# The A2A SDK reads this once, when it is imported.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
