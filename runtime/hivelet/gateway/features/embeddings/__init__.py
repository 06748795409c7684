"""Turns text into vectors, with the built-in model or a provider's."""
