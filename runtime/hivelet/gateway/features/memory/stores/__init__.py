"""Runs the Redis commands and scripts of the memory feature."""
