"""Stores A2A push configurations, and tracks which notifications are due."""
