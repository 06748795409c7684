"""Approvals, and the questions that a task asks its caller."""
