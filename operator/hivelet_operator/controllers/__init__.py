"""Holds the reconcilers, and maps watch events to the work queue keys that trigger them."""
