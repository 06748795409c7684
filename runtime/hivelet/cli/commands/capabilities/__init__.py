"""Holds the commands that measure, list and match models."""
