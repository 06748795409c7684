"""Finds the agents, events and models that fit a request."""
