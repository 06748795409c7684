"""The link between a worker and the gateway."""
