"""What every HTTP route shares: signing in, size limits, large bodies and error replies."""
