"""The audit log, and the signatures that make it tamper-evident."""
