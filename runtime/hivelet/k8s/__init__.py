"""A small client of the Kubernetes API, and the diagnosis of pods that fail."""
