"""Reads skills in the open `SKILL.md` format, from a folder or from a ConfigMap."""
