"""The commands for approvals, cancels, the audit log and policy tests."""
