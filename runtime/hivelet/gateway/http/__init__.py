"""Provides what every HTTP route shares: authentication, size limits, large bodies and error replies."""
