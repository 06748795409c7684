"""Implements Hivelet's Kubernetes operator and its admission webhook."""
