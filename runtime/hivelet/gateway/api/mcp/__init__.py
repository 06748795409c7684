"""Implements the MCP server that offers a namespace's agents as tools."""
