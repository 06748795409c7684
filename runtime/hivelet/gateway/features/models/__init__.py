"""Model calls: selection, fallback, budgets, streaming and statistics."""
