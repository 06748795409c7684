"""Implements the gateway's end of the worker link."""
