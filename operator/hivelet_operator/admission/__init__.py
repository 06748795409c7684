"""Implements the guardian's admission webhook."""
