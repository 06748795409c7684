"""Publishing events, waiting for them, their schemas and dead letters."""
