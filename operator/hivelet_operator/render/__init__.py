"""Holds the pure functions that turn a resource into the manifests of its children."""
