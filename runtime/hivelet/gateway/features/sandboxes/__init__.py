"""Starts the calls of sandboxes as child tasks."""
