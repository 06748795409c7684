"""Builds the gateway from its features, and serves it."""
