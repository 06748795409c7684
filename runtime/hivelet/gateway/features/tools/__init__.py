"""Authorises the tools that run in a worker, and calls remote tools over MCP."""
