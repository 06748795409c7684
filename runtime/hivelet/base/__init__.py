"""Contains the plumbing that every process shares. Nothing here knows about agents or tasks."""
