"""Runs the Redis commands and scripts of the task state machine."""
