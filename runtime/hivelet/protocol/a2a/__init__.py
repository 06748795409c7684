"""Converts values to and from the messages of A2A."""
