"""Everything that knows a Redis key."""
