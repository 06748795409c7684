"""Runs the Redis commands and scripts of archives and backups."""
