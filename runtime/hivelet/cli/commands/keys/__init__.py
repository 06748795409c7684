"""Holds the commands for the keys of chat UIs and CI jobs."""
