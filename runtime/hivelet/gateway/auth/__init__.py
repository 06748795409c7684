"""Identifies callers, and decides what each may do."""
