"""Builds the request that a provider accepts, and normalises its reply."""
