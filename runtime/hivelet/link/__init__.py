"""The typed messages between a worker and the gateway."""
