"""Implements the task state machine: runs, leases, effects, timers, budgets and files."""
