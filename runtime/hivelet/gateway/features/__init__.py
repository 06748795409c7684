"""Holds the gateway's features. Each has one folder, with its effects, routes, store and Lua scripts."""
