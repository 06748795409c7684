"""Reads and writes YAML exactly as kubectl does."""
