"""Keeps the audit log, and the signatures that make it tamper-evident."""
