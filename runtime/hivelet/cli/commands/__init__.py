"""Holds the commands, grouped by topic."""
