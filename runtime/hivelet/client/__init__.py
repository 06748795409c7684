"""Provides the clients of a gateway: `hivelet.Client` for programs, and `Remote` for the command line."""
