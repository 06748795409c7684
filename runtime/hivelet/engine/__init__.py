"""Task transitions: what callers and workers may do, in which order."""
