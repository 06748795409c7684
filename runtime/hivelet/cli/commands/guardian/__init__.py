"""Holds the commands for approvals, canceling runs, the audit log and policy tests."""
