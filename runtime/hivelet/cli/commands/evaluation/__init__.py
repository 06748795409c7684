"""Implements `hivelet eval`."""
