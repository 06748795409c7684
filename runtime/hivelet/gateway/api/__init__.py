"""Implements the protocols that the gateway speaks to callers, workers and the operator."""
