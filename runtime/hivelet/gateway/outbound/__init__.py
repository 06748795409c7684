"""Checks and makes the gateway's requests to other hosts, and reads the Secrets that they need."""
