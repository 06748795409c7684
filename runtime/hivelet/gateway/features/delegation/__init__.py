"""Accepts plans, and starts child tasks."""
