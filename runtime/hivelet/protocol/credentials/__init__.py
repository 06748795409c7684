"""Defines the signed tokens and the keys with which callers identify themselves."""
