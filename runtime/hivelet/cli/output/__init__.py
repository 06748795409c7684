"""Formatting for what the commands print."""
