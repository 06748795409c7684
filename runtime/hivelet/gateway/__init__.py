"""Authentication and protocol adapters."""

import os

# The A2A SDK reads this once, when it is imported.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
