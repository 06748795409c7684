"""The commands that measure, list and match models."""
