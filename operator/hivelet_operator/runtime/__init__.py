"""Leader election, the work queue and health checks."""
