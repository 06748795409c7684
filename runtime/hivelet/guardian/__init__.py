"""Decisions about manifests and actions. Nothing here does I/O."""
