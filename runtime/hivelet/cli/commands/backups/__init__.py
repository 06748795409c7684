"""Holds an administrator's commands for backups, restores and archives."""
