"""The typed messages that Hivelet's processes exchange and store."""
