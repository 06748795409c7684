"""Chooses and calls models, with fallback, budgets, streaming and statistics."""
