"""Implements the `hivelet` command."""
