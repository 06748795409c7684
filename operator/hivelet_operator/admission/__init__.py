"""The guardian's admission webhook."""
