"""The whole platform on one machine, with child processes for pods."""
