"""Provides a small client of the Kubernetes API, and diagnoses pods that fail."""
