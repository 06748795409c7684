"""Holds the commands for events, dead letters and event schemas."""
