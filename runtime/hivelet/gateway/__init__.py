"""Authentication and protocol adapters."""
