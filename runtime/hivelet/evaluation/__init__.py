"""Reads saved cases, grades results against them, and compares and reports the grades."""
