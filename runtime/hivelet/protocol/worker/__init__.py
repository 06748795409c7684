"""Defines the link between a worker and the gateway."""
