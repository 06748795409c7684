"""Manages a namespace's state as a whole: its catalog, archives, backups and restores."""
