"""Defines the typed messages that Hivelet's processes exchange and store."""
